import unittest

from shop.report import as_table, totals


class Report(unittest.TestCase):
    def test_sales_add_up(self):
        self.assertEqual(totals([("Oar", 1, 250), ("Oar", 2, 250)]), [("Oar", 3, "7.50")])

    def test_table_has_header(self):
        self.assertEqual(as_table([]).split(), ["product", "sold", "revenue"])

    def test_long_names_line_up(self):
        lines = as_table([("Admiralty anchor", 1, "240.00")]).splitlines()
        self.assertEqual(len(lines[1]), len(lines[0]))
