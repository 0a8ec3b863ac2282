include: "workflow/Snakefile"


workflow.default_target = "all"  # `include` discards the included file's own
