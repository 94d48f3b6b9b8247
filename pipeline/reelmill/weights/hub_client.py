"""Asking the model hub, with errors that say what to do. What is cached is never asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reelmill.errors import UserError, first_line

TIMEOUT_SECONDS = 10


def cached_file(repository: str, file: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with _explaining(repository, file, revision):
        found = try_to_load_from_cache(repository, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def hub_file(repository: str, file: str, revision: str | None) -> Path:
    """It lies in a folder that is named after its commit."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    if path := cached_file(repository, file, revision):
        return path
    with _explaining(repository, file, revision):
        # A download would retry for half a minute where there is no network, and then hide the cause.
        get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=TIMEOUT_SECONDS)
        return Path(hf_hub_download(repository, file, revision=revision))


def hub_listing(repository: str, commit: str) -> list[str]:
    from huggingface_hub import model_info

    with _explaining(repository, "the list of files", commit):
        return [
            each.rfilename for each in model_info(repository, revision=commit, timeout=TIMEOUT_SECONDS).siblings or ()
        ]


@contextmanager
def _explaining(repository: str, file: str, revision: str | None) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise UserError(
            f"{repository} is gated. Accept its terms on its page of the model hub, and log in with `hf auth login`."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise UserError(
            f'The model hub has no model "{repository}". Check the name, or if it is private, run `hf auth login`.'
        ) from None
    except errors.RevisionNotFoundError:
        raise UserError(f'{repository} has no revision "{revision}". Name a branch, a tag or a commit.') from None
    except errors.EntryNotFoundError:
        raise UserError(f"{repository} has no {file}, so reelmill cannot run it. Choose another model.") from None
    except errors.HfHubHTTPError as error:
        raise UserError(
            f"The model hub refused {repository}, with status {error.response.status_code}. Check the name and your "
            "access to it, or try again later."
        ) from None
    except Exception as error:  # The errors of the client's HTTP library share no base class with its own.
        raise UserError(
            f"{repository} is not cached, and could not be had from the model hub ({first_line(error)}). "
            f"Check the network, or run `hf download {repository}` elsewhere and copy HF_HOME."
        ) from None
