"""`make space`: creates or updates a Hugging Face Space from this checkout, and follows its build."""

import os
import shutil
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from huggingface_hub import HfApi, SpaceHardware, SpaceRuntime, SpaceStage, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import httpx

from canvas_core.cli.terminal import printable, run_app
from canvas_core.errors import InputError, ModelError

ROOT = Path(__file__).parents[1]
_FOLDERS = ("assets", "canvas_core", "precomputed", "ui")
_FILES = ("LICENSE", "README.md", "app.py", "docs/glossary.md", "requirements.txt")
# A Space is ours if its newest commit has this title, so that an edit made on the Hub is not lost either.
_COMMIT_TITLE = "Deploy CANVAS Lab"

# These go along even when they were not asked for, since leaving one out would open the page to everybody.
_GUARDS = ("CANVAS_LOGIN", "CANVAS_OPERATOR_KEY")
_SECRETS = (*_GUARDS, "HF_TOKEN")
_NAMING_FILES = ("CANVAS_CODEMIXQA", "CANVAS_METHOD", "CANVAS_MODEL", "CANVAS_OFFER", "CANVAS_RUNS")
_PLAIN = ("GPU_SECONDS", "MAX_RUNNING", "MAX_WAITING", "NO_GRAPHS", "NO_MODEL", "OPTIMIZE", "QUANTIZE", "UPLOADS")
SETTINGS = (*_SECRETS, *_NAMING_FILES, *(f"CANVAS_{name}" for name in _PLAIN))

_FREE = (SpaceHardware.ZERO_A10G, SpaceHardware.CPU_BASIC)
_SECONDS_BEFORE_SLEEP = 3600
SECONDS_BETWEEN_LOOKS = 2.0
_LOOKS_FOR_THE_BUILD = 30
_BUSY = (SpaceStage.BUILDING, SpaceStage.RUNNING_BUILDING, SpaceStage.APP_STARTING, SpaceStage.RUNNING_APP_STARTING)
_LOG_LINES = 30

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def deploy(
    space: Annotated[str, typer.Argument(help="The Space, as you/name.")],
    hardware: Annotated[str | None, typer.Option(help="Default: ZeroGPU for a new Space, else unchanged.")] = None,
    asked: Annotated[
        list[str] | None, typer.Option("--set", help="A variable to pass on. An empty one is removed. Repeatable.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Make a new Space private.")] = False,
    pay: Annotated[bool, typer.Option("--pay", help="Accept the price of paid hardware without a question.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a Space that this did not write.")] = False,
) -> None:
    """Create or update a Hugging Face Space, and print its address."""
    if space.count("/") != 1:
        raise InputError("Name the Space with its owner: make space SPACE=you/name")
    settings, flavor = _settings(asked or ()), _flavor(hardware)
    files = app_files(_named_files(settings))
    if not get_token():
        raise InputError(
            "You are not logged in to the Hub. Run `.venv/bin/hf auth login`, with a token that may write."
        )
    hub = HfApi()
    try:
        exists = hub.repo_exists(space, repo_type="space")
        if exists and not (overwrite or _is_ours(hub, space)):
            raise InputError(
                f"{space} exists, and its newest commit is not from `make space`. "
                "Choose another name, or add OVERWRITE=1 to replace its app."
            )
        if exists and private and not hub.space_info(space).private:
            raise InputError(f"{space} is public already. Make it private in its settings on the Hub.")
        if exists and flavor == hub.get_space_runtime(space).requested_hardware:
            flavor = None
        sleep = None
        if flavor and flavor not in _FREE:
            _agree_to_pay(hub, flavor, pay=pay)
            sleep = _SECONDS_BEFORE_SLEEP
        if not exists:
            flavor = flavor or SpaceHardware.ZERO_A10G
            options = {"private": private, "space_hardware": flavor, "space_sleep_time": sleep}
            hub.create_repo(space, repo_type="space", space_sdk="gradio", **options)  # type: ignore[arg-type]
        elif flavor:
            hub.request_space_hardware(space, flavor, sleep_time=sleep)
        # Before the files, so that the page never starts without its login.
        _pass_on(hub, space, settings)
        _follow(hub, space, _upload(hub, space, files))
        typer.echo(f"It is running: {hub.space_info(space).host}\nIts page on the Hub: {hub.endpoint}/spaces/{space}")
    except HFValidationError as error:
        raise InputError(str(error)) from None
    except HfHubHTTPError as error:
        raise ModelError(
            f"The Hub answered HTTP {error.response.status_code}: {error.server_message or error}"
        ) from None
    except httpx.TransportError as error:
        raise ModelError(f"The Hub cannot be reached ({error}). Run the same command again to go on.") from None


def app_files(named: Sequence[str] = ()) -> list[str]:
    """The files that git tracks and that the app needs. `named` are further files or folders."""
    wanted = ["--", *_FOLDERS, *_FILES, *named]
    # A link could lead to any file of this machine.
    tracked = [name for name in _git_files(*wanted) if (ROOT / name).is_file() and not (ROOT / name).is_symlink()]
    for name in named:
        if not any(Path(each).is_relative_to(name) for each in tracked):
            raise InputError(f"A setting names {name}, which git does not track. Run `git add` on it first.")
    if untracked := _git_files("--others", "--exclude-standard", *wanted):
        typer.echo(printable(f"Left out, since git does not track them: {', '.join(untracked)}"))
    return tracked


def _git_files(*arguments: str) -> list[str]:
    listed = subprocess.run(["git", "ls-files", "-z", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")
    if listed.returncode:
        raise InputError("A Space is made from a git clone of CANVAS Lab, and this folder is none.")
    return listed.stdout.split("\0")[:-1]


def _settings(asked: Sequence[str]) -> dict[str, str]:
    for name in asked:
        if name not in SETTINGS:
            raise InputError(f"The page has no setting {name}. It has: {', '.join(sorted(SETTINGS))}.")
        if name not in os.environ:
            raise InputError(f"{name} is not set, so there is nothing to pass on.")
    names = dict.fromkeys([*asked, *filter(os.environ.get, _GUARDS)])
    if left := [name for name in SETTINGS if name.startswith("CANVAS_") and name in os.environ and name not in names]:
        typer.echo(f'Not passed on: {", ".join(left)}. Add SETTINGS="{" ".join(left)}" to pass them on.')
    return {name: os.environ[name] for name in names}


def _named_files(settings: dict[str, str]) -> list[str]:
    """The files of this machine that the settings name, which the Space must have too."""
    named = []
    for name in _NAMING_FILES:
        # A method is named as file:function, and lists of folders have colons between them.
        for part in settings.get(name, "").replace(":", " ").split():
            path = Path(part).expanduser()
            if (path.is_absolute() and path.exists()) or ".." in path.parts:
                raise InputError(f"{name} names {part}, which the Space will not have. Give a path inside this folder.")
            if not path.is_absolute() and (ROOT / path).exists():
                named.append(path.as_posix())
    return named


def _flavor(hardware: str | None) -> SpaceHardware | None:
    known = {"zerogpu": SpaceHardware.ZERO_A10G} | {each.value: each for each in SpaceHardware}
    if hardware and hardware.lower() not in known:
        raise InputError(f"There is no hardware {hardware!r}. Choose from: {', '.join(known)}.")
    return known[hardware.lower()] if hardware else None


def _is_ours(hub: HfApi, space: str) -> bool:
    commits = hub.list_repo_commits(space, repo_type="space")
    is_empty = len(commits) == 1 and {*hub.list_repo_files(space, repo_type="space")} <= {".gitattributes", "README.md"}
    return is_empty or commits[0].title == _COMMIT_TITLE


def _agree_to_pay(hub: HfApi, flavor: SpaceHardware, *, pay: bool) -> None:
    offer = next((each for each in hub.list_spaces_hardware() if each.name == flavor), None)
    if offer is None:
        raise InputError(f"The Hub gives no price for {flavor.value}, so it was not chosen.")
    price = f"${offer.unit_cost_usd:g} for each {offer.unit_label}"
    if offer.unit_label == "minute":
        price = f"${offer.unit_cost_usd * 60:.2f} an hour, which is ${offer.unit_cost_usd * 60 * 24 * 30:,.0f} a month,"
    typer.echo(f"{offer.pretty_name} costs you {price} while the Space is awake. It sleeps after an hour unvisited.")
    if not (pay or typer.confirm("Pay for it?")):
        raise InputError("Nothing was changed. Leave HARDWARE out for ZeroGPU, or add PAY=1.")


def _pass_on(hub: HfApi, space: str, settings: dict[str, str]) -> None:
    for name, value in settings.items():
        secret = name in _SECRETS
        if value:
            (hub.add_space_secret if secret else hub.add_space_variable)(space, name, value)
            typer.echo(f"Set {name}, as a secret." if secret else printable(f"Set {name} to {value}."))
        else:
            (hub.delete_space_secret if secret else hub.delete_space_variable)(space, name)
            typer.echo(f"Removed {name}.")


def _upload(hub: HfApi, space: str, files: Iterable[str]) -> str:
    """Uploads the files in one commit, which also removes those of an older version, and gives its id."""
    with tempfile.TemporaryDirectory() as folder:
        for name in files:
            (copy := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, copy)
        typer.echo("Uploading…")
        return hub.upload_folder(
            repo_id=space,
            repo_type="space",
            folder_path=folder,
            commit_message=_COMMIT_TITLE,
            delete_patterns=[f"{name}/*" for name in _FOLDERS],
        ).oid


def _follow(hub: HfApi, space: str, commit: str) -> None:
    """Prints each stage of the build, and raises with its log unless the Space ends up running."""
    # For a moment the Hub still reports on the version from before.
    for _ in range(_LOOKS_FOR_THE_BUILD):
        runtime = hub.get_space_runtime(space)
        if runtime.stage in _BUSY or runtime.raw.get("sha") == commit:
            break
        time.sleep(SECONDS_BETWEEN_LOOKS)
    said = None
    while runtime.stage in _BUSY:
        if runtime.stage != said:
            said = runtime.stage
            typer.echo("Building…" if "BUILDING" in said else "Starting, and downloading the model…")
        time.sleep(SECONDS_BETWEEN_LOOKS)
        runtime = hub.get_space_runtime(space)
    if runtime.stage != SpaceStage.RUNNING:
        raise ModelError(_failure(hub, space, runtime))


def _failure(hub: HfApi, space: str, runtime: SpaceRuntime) -> str:
    lines = [f"The Space is not running: {runtime.stage}. {runtime.raw.get('errorMessage', '')}"]
    if runtime.stage in (SpaceStage.BUILD_ERROR, SpaceStage.RUNTIME_ERROR):
        log = hub.fetch_space_logs(space, build=runtime.stage == SpaceStage.BUILD_ERROR)
        lines += deque((line.rstrip("\n") for line in log), _LOG_LINES)
    return "\n".join([*lines, f"See {hub.endpoint}/spaces/{space}"])


if __name__ == "__main__":
    run_app(app)
