model:
  monotone:
    kicks: increasing
    marks: increasing
    handballs: increasing
    disposals: increasing
    goals: increasing
    tackles: increasing
    clearances: increasing
    inside_50s: increasing
    contested_possessions: increasing
    goal_assist: increasing
    team_score: increasing
    opponent_score: decreasing
    clangers: decreasing
