import argparse

from shop.report import as_table, totals
from shop.sales import SALES


def main():
    parser = argparse.ArgumentParser(prog="shop", description="Report sales by product.")
    parser.parse_args()
    print(as_table(totals(SALES)))


main()
