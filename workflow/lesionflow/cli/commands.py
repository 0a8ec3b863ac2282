"""One function per subcommand. Each imports what it needs, so that `--help` and a refusal are quick."""

import argparse
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from lesionflow.exceptions import InputError
from lesionflow.utils.package_paths import ROOT


def list_examples() -> dict[str, Path]:
    examples = {path.stem: path for path in sorted((ROOT / "config/examples").glob("*.yaml"))}
    return {"demo": ROOT / "config/config.yaml", **examples}


def initialise_study(args: argparse.Namespace) -> int:
    target = args.directory / "config.yaml"
    if target.exists():
        raise InputError(f"{target} exists already. Name another directory.")
    text = list_examples()[args.example].read_text(encoding="utf-8")
    args.directory.mkdir(parents=True, exist_ok=True)
    # The demo writes beside a clone's config directory; a copy writes beside itself.
    target.write_text(text.replace("results: ../results", "results: results"), encoding="utf-8")
    print(f"Wrote {target}. Edit it, then run: lesionflow check {target}")
    return 0


def check_study(args: argparse.Namespace) -> int:
    from lesionflow.pipeline.preflight.checks import run_preflight

    print(*run_preflight(args.config).format_summary(), "No problems found.", sep="\n")
    return 0


def run_workflow(args: argparse.Namespace) -> int:
    from lesionflow.cli.snakemake_options import parse_snakemake_options
    from lesionflow.pipeline.launch import open_workspace
    from lesionflow.pipeline.recovery import check_disk_space

    if not args.profile and not args.extra:
        open_workspace([args.config])  # a refusal need not wait for Snakemake's import
    from snakemake.cli import args_to_api, parse_config
    from snakemake.exceptions import print_exception

    tokens = [f"--cores={args.cores}", *args.extra] if args.cores else args.extra
    slurm = {"account": args.account, "partition": args.partition}
    try:
        parser, options = parse_snakemake_options(args.config, tokens, args.profile, slurm)
        results = open_workspace(options.configfile, parse_config(options.config)).results
        options.directory = options.directory or results
        succeeded = args_to_api(options, parser)
    except (InputError, OSError):
        raise
    except Exception as error:  # as Snakemake's own entry point does
        print_exception(error)
        return 1
    if not succeeded:
        check_disk_space(results)  # on a full disk, Snakemake may die before it can say so
        return 1
    if not (options.dryrun or options.unlock) and (results / "report.html").exists():
        print(f"The report is {results / 'report.html'}", file=sys.stderr)
    return 0


def predict_outcomes(args: argparse.Namespace) -> int:
    from lesionflow.api import prediction
    from lesionflow.inputs.cohort.settings import TableFile
    from lesionflow.inputs.tables.reader import read_table
    from lesionflow.storage.files import write_tsv

    if args.output.exists():
        raise InputError(f"{args.output} exists already. Remove it, or name another with --output.")
    if args.output.suffix != ".tsv":
        raise InputError(f"{args.output}: the output is tab-separated, so end its name with .tsv.")
    saved = prediction.read_model(args.model)
    table = read_table(
        TableFile(file=args.participants, encoding=args.encoding), [args.id] if args.id else []
    )
    rows = prediction.predict_table(saved, table, args.masks, args.unit)
    write_tsv(args.output, rows)
    print(
        f"Wrote {args.output}: {rows['predicted'].count()} of {len(rows)} participants have a prediction, and "
        f"{rows['unlike_training'].sum()} are unlike the training set. {saved[1]['use']}"
    )
    return 0


def publish_results(args: argparse.Namespace) -> int:
    from lesionflow.bundle.publish import publish_bundle
    from lesionflow.config.loader import load_config
    from lesionflow.pipeline.preflight.checks import run_preflight
    from lesionflow.pipeline.workspace import Workspace

    config = load_config(args.config)
    target = args.output or args.config.parent / "bundle"
    if not Workspace(config).is_up_to_date:
        run_preflight(args.config)  # names the cause, if an input is missing or invalid
        raise InputError(
            f"the results are missing or out of date. First run: lesionflow run {args.config}"
        )
    publish_bundle(config, target, args.with_patient_data)
    print(
        f"Wrote {target}, {'WITH PATIENT DATA' if args.with_patient_data else 'with aggregate results only'}."
    )
    return 0


def verify_results(args: argparse.Namespace) -> int:
    from lesionflow.bundle.verify import verify_bundle

    def run_config(config: Path) -> int:
        command = [sys.executable, "-P", "-m", "lesionflow", "run", str(config), *args.extra]
        return subprocess.run(command, check=False).returncode

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the copied data are removed
    # Here, and not in the system's temporary directory, which a cluster's nodes do not share.
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix="verify-") as temporary_directory:
        differences = verify_bundle(args.bundle, args.inputs, Path(temporary_directory), run_config)
    print(
        *differences,
        "NOT verified." if differences else "Verified: the same inputs gave the same numbers.",
        sep="\n",
    )
    return int(bool(differences))


def clean_results(args: argparse.Namespace) -> int:
    from lesionflow.config.loader import load_config
    from lesionflow.pipeline.cleanup import list_superseded_files
    from lesionflow.pipeline.workspace import Workspace

    paths = list(list_superseded_files(Workspace(load_config(args.config))))
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    if not args.dry_run:
        for path in paths:
            path.unlink()
    action = "Would delete" if args.dry_run else "Deleted"
    print(f"{action} {len(paths):,} superseded files ({megabytes:,.1f} MB).")
    return 0
