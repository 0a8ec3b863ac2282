"""Files that are pinned by checksum, and fetched if they are missing."""

from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.settings import TableFile
from lesionflow.utils.hashing import compute_file_digest


def ensure_file(source: TableFile) -> None:
    """Verify the checksum of an existing file, or download a missing one. Never overwrite."""
    path = source.file
    if source.sha256 and path.is_file():
        if compute_file_digest(path) != source.sha256.lower():
            raise InputError(
                f"{path}: its SHA-256 checksum differs from `sha256` in the config. Restore the "
                "file, or update `sha256` if the change was intended."
            )
    elif source.url and source.sha256:
        import pooch

        try:
            pooch.retrieve(source.url, f"sha256:{source.sha256}", path.name, path.parent)
        except (OSError, ValueError) as error:
            cause = "checksum mismatch" if "SHA256" in str(error) else type(error).__name__
            raise InputError(
                f"{source.url}: the download failed ({cause}). Download it manually to {path}."
            ) from None
