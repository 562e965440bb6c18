data:
  label: {click_bool: 1, booking_bool: 4}
  ignore: [gross_bookings_usd, random_bool]
model:
  monotone:
    price_usd: decreasing
    prop_review_score: increasing
    prop_starrating: increasing
    prop_location_score1: increasing
    prop_location_score2: increasing
    promotion_flag: increasing
