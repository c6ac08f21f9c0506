"""`python -m fact_filter` is `fact-filter`."""

from fact_filter.cli.main import main

if __name__ == "__main__":
    main()
