"""Each sale is a product, a quantity and a unit price in cents."""

SALES = [
    ("Rope, 10 m", 4, 1250),
    ("Brass bell", 1, 8900),
    ("Chart case", 2, 3400),
    ("Rope, 10 m", 3, 1250),
    ("Lamp oil", 12, 480),
    ("Brass bell", 2, 8900),
]
