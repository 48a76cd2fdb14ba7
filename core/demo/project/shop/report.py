from collections import Counter

HEADER = ("product", "sold", "revenue")


def totals(sales):
    """One row for each product, best seller first."""
    sold, cents = Counter(), Counter()
    for product, quantity, price in sales:
        sold[product] += quantity
        cents[product] += quantity * price
    return [(name, sold[name], f"{total / 100:.2f}") for name, total in cents.most_common()]


def as_table(rows):
    return "\n".join(f"{name:<14}{sold:>6}{revenue:>10}" for name, sold, revenue in [HEADER, *rows])
