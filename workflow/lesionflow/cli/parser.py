"""The arguments of the `lesionflow` command, and its entry point."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lesionflow.cli import commands
from lesionflow.exceptions import InputError

Command = Callable[[argparse.Namespace], int]


def main(argv: list[str] | None = None) -> int:
    parser = build_parser()
    args, extra_arguments = parser.parse_known_args(argv)
    args.extra = extra_arguments
    if args.extra and args.command not in (commands.run_workflow, commands.verify_results):
        parser.error(f"unrecognized arguments: {' '.join(args.extra)}")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return args.command(args)
    except (InputError, OSError) as error:
        print(f"lesionflow: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("lesionflow", description="Lesion-symptom mapping.")
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for add_subparser in (
        _add_init,
        _add_check,
        _add_run,
        _add_predict,
        _add_publish,
        _add_verify,
        _add_clean,
    ):
        add_subparser(subparsers)
    return parser


class _VersionAction(argparse.Action):
    """Reads the package metadata only when the option is given."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("lesionflow", version("lesionflow"))
        parser.exit()


def _add_command(
    subparsers: Any, name: str, command: Command, description: str, path_name: str = "config"
) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        name, help=description, description=description, allow_abbrev=False
    )
    parser.add_argument(path_name, type=Path)
    parser.set_defaults(command=command)
    return parser


def _add_init(subparsers: Any) -> None:
    description = "write a commented starter config"
    parser = _add_command(subparsers, "init", commands.initialise_study, description, "directory")
    examples = commands.list_examples()
    parser.add_argument("--example", choices=examples, default="starter", help="the config to copy")


def _add_check(subparsers: Any) -> None:
    description = "validate settings and inputs, and estimate the cost"
    _add_command(subparsers, "check", commands.check_study, description)


def _add_run(subparsers: Any) -> None:
    description = "run the workflow; other options, such as --dry-run, go to Snakemake"
    parser = _add_command(subparsers, "run", commands.run_workflow, description)
    parser.add_argument(
        "-c", "--cores", help="cores to use (default: all); on SLURM, the maximum per job"
    )
    parser.add_argument(
        "--profile", action="append", default=[], help="`slurm`, or a Snakemake profile of your own"
    )
    parser.add_argument("--account", help="the SLURM account")
    parser.add_argument("--partition", help="the SLURM partition")


def _add_predict(subparsers: Any) -> None:
    description = "apply a prognosis's model.parquet to new participants"
    parser = _add_command(subparsers, "predict", commands.predict_outcomes, description, "model")
    parser.add_argument("participants", type=Path, help="a table with a row per new participant")
    parser.add_argument("--masks", help='their masks in standard space, as in "masks/{id}.nii.gz"')
    parser.add_argument(
        "--unit", choices=["percent", "fraction"], help="the unit of damage in the table"
    )
    parser.add_argument("--encoding", help="the table's encoding, as in a config, such as gbk")
    parser.add_argument("--id", help="the table's id column (default: participant_id)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("predictions.tsv"), help="a new TSV file"
    )


def _add_publish(subparsers: Any) -> None:
    description = "bundle finished results for a reviewer"
    parser = _add_command(subparsers, "publish", commands.publish_results, description)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a new directory or .zip (default: `bundle`, beside the config)",
    )
    parser.add_argument(
        "--with-patient-data",
        action="store_true",
        help="add participant-level results, models and the inputs",
    )


def _add_verify(subparsers: Any) -> None:
    description = "rerun a bundle and compare the numbers; other options go to `run`"
    parser = _add_command(subparsers, "verify", commands.verify_results, description, "bundle")
    parser.add_argument(
        "--inputs", type=Path, help="a config with the paths of the data, if the bundle lacks them"
    )


def _add_clean(subparsers: Any) -> None:
    description = "delete the cached shards that the config no longer needs"
    parser = _add_command(subparsers, "clean", commands.clean_results, description)
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="count them, and delete nothing"
    )
