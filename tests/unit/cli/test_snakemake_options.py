"""The user's options survive lesionflow's defaults, as Snakemake's own parser reports them."""

from pathlib import Path

import pytest

from lesionflow.cli.snakemake_options import parse_snakemake_options


def parse_options(*arguments, profiles=(), **slurm):
    return parse_snakemake_options(Path("config.yaml"), arguments, profiles, slurm)[1]


def get_values(resources):
    return {name: resource.raw for name, resource in resources.items()}


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "config.yaml").write_text(
        "jobs: 7\ndefault-resources: {qos: long, slurm_partition: old}\n"
    )
    return str(tmp_path)


def test_account_and_partition_join_the_users_default_resources(profile):
    from_words = parse_options("--default-res", "qos=long", profiles=["slurm"], partition="new")
    from_profile = parse_options("-e", "slurm", profiles=[profile], partition="new", account="007")
    for options in (from_words, from_profile):
        values = get_values(options.default_resources)
        assert values["qos"] == "long" and values["slurm_partition"] == "'new'"
    assert get_values(from_profile.default_resources)["slurm_account"] == "'007'"
    assert (from_profile.jobs, from_profile.slurm_status_command) == (7, "squeue")


@pytest.mark.parametrize(
    "arguments", [["--resources=mem_mb=1000"], ["--res", "gpu=1", "mem_mb=1000"]]
)
def test_the_users_memory_limit_is_kept(arguments):
    assert parse_options(*arguments).resources["mem_mb"].value == 1000


@pytest.mark.parametrize("arguments", [["-e", "slurm"], ["--executor=slurm"]])
def test_a_cluster_run_is_not_limited_by_the_login_node(arguments):
    options = parse_options(*arguments)
    assert "mem_mb" not in options.resources and options.cores == 4


@pytest.mark.parametrize("variable", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_a_local_run_stays_within_its_allocation(monkeypatch, variable):
    monkeypatch.setenv(variable, "1500")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    options = parse_options("--resources", "gpu=1")
    assert (get_values(options.resources), options.cores) == ({"mem_mb": 1500, "gpu": 1}, 1)


def test_further_config_files_and_profile_variable_are_merged(monkeypatch, profile):
    monkeypatch.setenv("SNAKEMAKE_PROFILE", profile)
    options = parse_options("--configfile", "extra.yaml")
    assert [Path(path).name for path in options.configfile] == ["config.yaml", "extra.yaml"]
    assert (options.jobs, options.cores, options.scheduler) == (7, None, "greedy")
