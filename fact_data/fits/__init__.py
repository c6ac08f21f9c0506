"""FITS binary tables as streams of rows, plain or in FACT's own compression (zfits).

astropy parses and prints the headers. It cannot stream rows through gzip, and knows no zfits.
"""
