"""Write the generated example data beside this file, or into the folder given."""

import csv
import sys
from pathlib import Path
from typing import Any

import numpy as np

BRANDS = {"acorn": 0.8, "birch": 0.3, "cedar": 0.0, "dune": -0.4, "elm": -0.7}
COLOURS = ["black", "blue", "green", "grey", "red", "white"]
MATERIALS = ["bamboo", "glass", "leather", "oak", "steel", "wicker"]
THINGS = ["bench", "chair", "desk", "lamp", "mirror", "shelf", "stool", "table"]
TAGS = ["classic", "compact", "handmade", "modern", "outdoor", "recycled"]


def write_letor(path: Path, queries: range, random: np.random.Generator) -> None:
    """Grades 0 to 3 follow five of eight features, whose scales differ as real ones do."""
    lines = []
    for query in queries:
        hidden = random.normal(size=(random.integers(6, 25), 8))
        a, b, c, d, e = hidden.T[:5]
        merit = a + 0.7 * b + 0.6 * c * d - 0.4 * e**2 + 0.6 * random.normal(size=len(hidden))
        hidden[:, 1] = np.exp(2 * b + 6)
        for doc, (grade, values) in enumerate(zip(np.digitize(merit, [0.2, 1.2, 2.2]), hidden, strict=True)):
            pairs = " ".join(f"{index}:{value:.3g}" for index, value in enumerate(values, 1))
            lines.append(f"{grade} qid:{query} {pairs} # d{query}-{doc}\n")
    path.write_text("".join(lines))


def write_shop(path: Path, searches: int, random: np.random.Generator) -> None:
    """A shop's search log. Each row has a grade, and a click that also depends on its shown position."""
    rows = []
    for search in range(1, searches + 1):
        match, price, stars = random.normal(size=(3, 8))
        brands, country = random.choice(list(BRANDS), 8), random.choice(["de", "fr", "us"])
        merit = match - 0.5 * price + 0.5 * stars + [BRANDS[brand] for brand in brands]
        grades = np.digitize(merit + 0.5 * random.normal(size=8), [0.3, 1.5])
        old_score = price + random.normal(size=8)
        for position, at in enumerate(np.argsort(-old_score), 1):
            rows.append(
                {
                    "query_id": f"q{search}",
                    "item_id": f"item{search}-{at}",
                    "grade": grades[at],
                    "click": int(random.random() < (0.1 + 0.45 * grades[at]) / position**0.7),
                    "position": position,
                    "old_score": f"{old_score[at]:.2f}",
                    "day": f"2025-03-{1 + 28 * (search - 1) // searches:02}",
                    "country": country,
                    "brand": brands[at],
                    "match": f"{match[at]:.2f}",
                    "price": f"{np.exp(3 + price[at]):.2f}",
                    "stars": "" if random.random() < 0.1 else f"{np.clip(3.5 + 0.6 * stars[at], 1, 5):.1f}",
                }
            )
    write_csv(path, rows)


def write_products(path: Path, searches: int, random: np.random.Generator) -> None:
    """A raw table. Grades follow the title's match, the product, the user's taste in tags, and the age."""
    products: list[dict[str, Any]] = [
        {
            "brand": random.choice(list(BRANDS)),
            "words": [random.choice(words) for words in (COLOURS, MATERIALS, THINGS)],
            "tags": random.choice(TAGS, random.integers(1, 4), replace=False),
            "listed": np.datetime64("2025-01-01") - random.integers(700),
            "appeal": random.normal(),
        }
        for _ in range(200)
    ]
    tastes, rows = random.choice(TAGS, 25), []
    for search in range(1, searches + 1):
        user, wanted = random.integers(len(tastes)), products[random.integers(len(products))]["words"]
        query = wanted[random.integers(2) :]
        matches = np.array([np.isin(query, product["words"]).mean() for product in products])
        for at in np.argsort(-matches + 0.3 * random.normal(size=len(products)))[:8]:
            product = products[at]
            years = (np.datetime64("2025-01-01") - product["listed"]).astype(int) / 365
            merit = (
                3 * matches[at] + 0.6 * product["appeal"] + (tastes[user] in product["tags"]) - 0.5 * years
            )
            rows.append(
                {
                    "query_id": f"q{search}",
                    "query": " ".join(query),
                    "user_id": f"u{user}",
                    "product_id": f"p{at}",
                    "title": " ".join([product["brand"], *product["words"]]).capitalize(),
                    "tags": "|".join(product["tags"]),
                    "listed": product["listed"],
                    "grade": np.digitize(merit + 0.3 * random.normal(), [1.5, 2.3, 3.1]),
                }
            )
    write_csv(path, rows)


def write_week(path: Path, week: int, searches: int, random: np.random.Generator) -> None:
    """A hotel site's click log. The production ranker favours cheap rooms, and users also want good ones."""
    rows = []
    for search in range(1, searches + 1):
        price, reviews, distance, noise = random.normal(size=(4, 8))
        device = random.choice(["desktop", "mobile"])
        appeal = 1 / (1 + np.exp(1 + price - 1.5 * reviews + (1.5 if device == "mobile" else 0.5) * distance))
        production = noise - price
        for position, at in enumerate(np.argsort(-production), 1):
            click = random.random() < appeal[at] / position**0.5
            rows.append(
                {
                    "search_id": f"w{week}s{search}",
                    "doc_id": f"w{week}s{search}h{at}",
                    "position": position,
                    "production": f"{production[at]:.2f}",
                    "device": device,
                    "price": f"{np.exp(4.6 + 0.4 * price[at]):.0f}",
                    "reviews": f"{np.clip(7.5 + reviews[at], 1, 10):.1f}",
                    "distance": f"{np.exp(1 + 0.7 * distance[at]):.1f}",
                    "click": int(click),
                    "booking": int(click and random.random() < 0.5 * appeal[at]),
                }
            )
    write_csv(path, rows)


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    for name, queries in {"train": range(1, 161), "valid": range(161, 221), "test": range(221, 281)}.items():
        write_letor(folder / f"{name}.txt", queries, random)
    write_shop(folder / "shop.csv", 400, random)
    write_products(folder / "products.csv", 500, random)
    for week in (1, 2, 3):
        write_week(folder / f"week{week}.csv", week, 300, random)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
