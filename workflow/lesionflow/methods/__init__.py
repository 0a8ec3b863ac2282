"""The methods: settings and arithmetic on arrays, with no files and no Snakemake."""
