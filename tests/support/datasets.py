"""Small seeded inputs and configs."""

import nibabel as nib
import numpy as np
import pandas as pd

FMA = {"best": 66, "worst": 0}

FMA_REGIONS = {"regions": {"from": "M1", "to": "RoB"}, "unit": "percent"}


def create_random_damage(rng, patients, regions, density=0.5):
    return rng.random((patients, regions)) * (rng.random((patients, regions)) < density)


def create_damage_table(patients=30, seed=0):
    """Regions A to F in percent, and a score from 0 to 66 that follows B."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        (100 * create_random_damage(rng, patients, 6)).round(2), columns=list("ABCDEF")
    )
    table.insert(
        0, "score", (60 - 0.5 * table["B"] + rng.normal(0, 2, patients)).round().clip(0, 66)
    )
    table.insert(0, "participant_id", [f"p{i:02}" for i in range(patients)])
    return table


def create_table_config(file="table.csv", **analysis):
    damage = {"unit": "percent", "regions": {"from": "A", "to": "F"}}
    return {
        "scores": {"score": dict(FMA)},
        "cohorts": {"c": {"participants": file, "damage": damage}},
        "analyses": {"a": {"method": "msa", "cohort": "c", "score": "score", **analysis}},
    }


def add_permuted_scores(table, score, count, seed=0):
    """The table with `count` shuffles of a score, and their names."""
    rng, names = np.random.default_rng(seed), [f"shuffle{i}" for i in range(count)]
    shuffles = {name: rng.permutation(table[score].to_numpy()) for name in names}
    return pd.concat([table, pd.DataFrame(shuffles, index=table.index)], axis=1), names


SHAPE = (38, 46, 40)

AFFINE = np.array([[4.0, 0, 0, -74], [0, 4, 0, -108], [0, 0, 4, -68], [0, 0, 0, 1]])


def save_image(path, volume, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(volume, affine, dtype=volume.dtype), path)
    return path


def create_spherical_mask(centre=(10, 24, 22), radius=5):
    """A lesion, by default on the left."""
    distance = np.linalg.norm(np.indices(SHAPE).T - np.array(centre), axis=-1).T
    return (distance <= radius).astype(np.uint8)


def create_quadrant_atlas():
    """Labels 1 and 2 at the back, left and right; 3 and 4 at the front."""
    x, y, _ = np.indices(SHAPE)
    return ((1 + (x >= 19) + 2 * (y >= 23)) * create_spherical_mask((18.5, 22.5, 20), 18)).astype(
        np.int16
    )


def create_mask_project(directory, patients=12, **cohort):
    """Masks, an atlas and a table with a `score` that follows region 1. Gives the config."""
    rng = np.random.default_rng(0)
    masks = [
        create_spherical_mask(rng.integers([8, 12, 16], [30, 34, 24]), rng.integers(4, 8))
        for _ in range(patients)
    ]
    for i, mask in enumerate(masks):
        save_image(directory / f"masks/p{i}.nii.gz", mask)
    save_image(directory / "atlas.nii.gz", create_quadrant_atlas())
    damage = np.array([mask[create_quadrant_atlas() == 1].mean() for mask in masks])
    participants = {
        "participant_id": [f"p{i}" for i in range(patients)],
        "score": (60 - 50 * damage / damage.max() + rng.uniform(-4, 4, patients)).round(),
        "age": rng.integers(40, 90, patients),
        "sex": rng.choice(["F", "M"], patients),
    }
    pd.DataFrame(participants).to_csv(directory / "table.csv", index=False)
    source = {"participants": "table.csv", "lesions": {"masks": "masks/{id}.nii.gz"}, "atlas": "q"}
    config = create_table_config(bootstrap=50, permutations=200)
    return config | {"atlases": {"q": {"image": "atlas.nii.gz"}}, "cohorts": {"c": source | cohort}}


def create_soop_config(data, **analyses):
    atlas = {
        "image": str(data / "soop/ArterialAtlas136.nii.gz"),
        "labels": str(data / "soop/ArterialAtlas136.txt"),
    }
    cohort = {
        "participants": str(data / "soop/participants.tsv"),
        "recode": {"age": {"89+": 90}},
        "lesions": {"masks": str(data / "soop/lesions/bwsr{id}_lesion.nii.gz")},
        "atlas": "arterial",
    }
    scores = {"nihss": {"best": 0, "worst": 42}}
    return {
        "scores": scores,
        "atlases": {"arterial": atlas},
        "cohorts": {"c": cohort},
        "analyses": analyses,
    }


def create_mask_study(directory, patients):
    """For calls from Python: the table, the arguments that name its images, and a row of voxels each."""
    create_mask_project(directory, patients)
    table = pd.read_csv(directory / "table.csv")
    paths = [
        directory / f"masks/{participant_id}.nii.gz" for participant_id in table["participant_id"]
    ]
    rows = np.array([nib.load(path).get_fdata().ravel() for path in paths])
    return (
        table,
        {"masks": directory / "masks/{id}.nii.gz", "atlas": directory / "atlas.nii.gz"},
        rows,
    )
