"""The one door to the local platform."""

import copy
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from labkit.errors import BuildFailed, LabkitError, NotFound
from labkit.transforms import Transform
from labkit.triggers import Trigger
from labkit.workspace.builds.lineage import Node, lineage_of
from labkit.workspace.builds.parameters import require_known
from labkit.workspace.builds.progress import Progress
from labkit.workspace.builds.records import Build, BuildRequest, Builds, BuildStatus, Job
from labkit.workspace.builds.runner import Runner
from labkit.workspace.builds.specs import Spec, Specs
from labkit.workspace.core.catalog import Catalog
from labkit.workspace.core.clock import Clock
from labkit.workspace.core.interrupts import block
from labkit.workspace.core.once import once
from labkit.workspace.core.resources import Kind, Names, Resources, listed, project_path
from labkit.workspace.core.users import FIRST_USER, Users
from labkit.workspace.datasets.frames import as_frame, storable
from labkit.workspace.datasets.history import Transaction, TransactionType
from labkit.workspace.datasets.open_transaction import OpenTransaction, land_file
from labkit.workspace.datasets.writing import Datasets
from labkit.workspace.schedules.directory import ScheduleDirectory
from labkit.workspace.schedules.handle import Schedule
from labkit.workspace.schedules.records import Schedules
from labkit.workspace.schedules.scheduler import Scheduler
from labkit.workspace.schedules.search import Found

if TYPE_CHECKING:
    from labkit.workspace.ontology import Ontology
    from labkit.workspace.workloads import Workloads


class Workspace:
    """Datasets, builds and schedules in a folder, which several processes may share.

    `now` starts a simulated clock. `project` names the home project of a new workspace, in which a path with no
    leading slash lies; a workspace that exists keeps its own, and refuses another.
    `scratch` is a seed for a workspace that need not survive a power cut:
    its commits are not synced to disk, and its RIDs follow from the seed.
    """

    def __init__(
        self, path: str | Path, now: datetime | None = None, *, project: str | None = None, scratch: str | None = None
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.user = FIRST_USER
        self.clock = Clock(now)
        try:
            self.catalog = Catalog(self.path, self.clock, scratch)
        except OSError as error:
            raise LabkitError(f"{self.path} cannot hold a workspace: {error.strerror}.") from None
        self.users = Users(self.catalog)
        self.resources = Resources(self.catalog, self.users, project)
        self.datasets = Datasets(self.catalog, self.resources)
        self.specs = Specs(self.catalog, self.resources)
        self.builds = Builds(self.catalog, self.datasets, self.specs)
        self.scheduler = self.clock.driver = Scheduler(Schedules(self.builds), Runner(self.builds))
        self.scheduler.runner.fail_abandoned()
        self.datasets.abort_abandoned()

    def __repr__(self) -> str:
        return f"<Workspace with {len(self.resources.datasets())} datasets>"

    def close(self) -> None:
        """Lets go of the folder. All that was committed is already there."""
        self.catalog.close()

    def delete_afterwards(self, folder: Path) -> None:
        """Deletes a temporary folder, which may hold this workspace, once the workspace is unused or Python ends."""
        self.catalog.delete_afterwards(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def project(self) -> str:
        """The name of the home project, in which a path with no leading slash lies."""
        return self.resources.home_project

    @property
    def home(self) -> str:
        """The absolute path of the home project."""
        return self.resources.home

    def atomic(self) -> AbstractContextManager[None]:
        """A block whose changes all happen or none do. Other writers wait for it, and it nests."""
        return self.catalog.atomic()

    def once(self, name: str, action: Callable[[], object]) -> bool:
        """Calls `action` atomically, unless one of this name has been done here. Returns whether it was called.

        One that raises changes nothing, and can be tried again.
        """
        return once(self.catalog, name, action)

    def as_user(self, name: str) -> Self:
        """The same workspace, acting as someone else. Raises NotFound if there is no such user."""
        other = copy.copy(self)
        other.user = self.users.get(name).name
        return other

    def scratch_copy(self) -> "Workspace":
        """An independent copy in a temporary folder, on a simulated clock that starts at this one's time."""
        folder = tempfile.mkdtemp(prefix="labkit-")
        other = Workspace(folder, self.clock.now, project=self.project, scratch="copy")
        other.delete_afterwards(Path(folder))
        self.catalog.connection.backup(other.catalog.connection)
        self.datasets.blobs.share_with(other.datasets.blobs)
        # What is running here goes on running there.
        other.builds.jobs.hand_over_all(other.catalog.owner)
        other.datasets.hand_over_all(other.catalog.owner)
        return other.as_user(self.user)

    @property
    def ontology(self) -> "Ontology":
        """The workspace's object types and action types, and the verbs that apply actions."""
        from labkit.workspace.ontology import Ontology

        return Ontology(self.scheduler, self.user)

    @property
    def workloads(self) -> "Workloads":
        """The workspace's SQL workloads, to save and to get."""
        from labkit.workspace.workloads import Workloads

        return Workloads(self.scheduler, self.user, workspace=self)

    @property
    def schedule_directory(self) -> ScheduleDirectory:
        """Schedules by definition and their versions by RID, as the API needs them."""
        return ScheduleDirectory(self.scheduler, self.user)

    def create_project(self, name: str) -> None:
        """Makes the project with this name or path, unless it exists."""
        self.resources.ensure(project_path(name), Kind.FOLDER, self.user)

    def create_dataset(self, name: str) -> None:
        """Makes a dataset with no transactions, and the folders above it, unless it exists."""
        self.resources.ensure_dataset(name, self.user)

    def exists(self, name: str) -> bool:
        """Whether a dataset or a folder has this path or RID."""
        return self.resources.find(name) is not None

    def name_of(self, dataset: str) -> str:
        """The one spelling of a dataset that transforms, jobs and schedules use. Only a RID need exist."""
        return self.resources.canonical(dataset)

    def project_of(self, dataset: str) -> str:
        """The name of the project in which a path lies."""
        return self.resources.project_of(dataset)

    def write(self, dataset: str, frame: Any, type: str = "SNAPSHOT", *, file: str | None = None) -> Transaction:
        """Commits a polars or pandas frame as one Parquet file, and returns the transaction.

        The dataset is made if it is missing. A SNAPSHOT replaces its rows, an APPEND adds to them, and an UPDATE may
        also overwrite the `file` of that name. Raises Refused if added rows do not fit the dataset's schema.
        """
        joining = None
        found = self.resources.find(dataset)
        if found and found.kind is Kind.DATASET:
            joining = self.datasets.history(dataset).schema_joined_by(TransactionType.parse(type))
        blob = self.datasets.blobs.put_frame(storable(frame, joining))
        return self.datasets.commit_file(dataset, type, self.user, blob, file)

    def land(self, dataset: str, file: str | Path, type: str = "SNAPSHOT", **options: Any) -> Transaction:
        """Commits a file as users save it, typed, as `<its stem>.parquet`, and returns the transaction.

        A file that cannot be read without a guess or a loss raises a LabkitError, which names the option that
        settles it. docs/files.md lists the formats and the options.
        """
        return land_file(self.datasets, dataset, file, type, self.user, options)

    @block
    def transaction(self, dataset: str, type: str, *, retention: bool = False) -> Iterator[OpenTransaction]:
        """A block that writes, lands or deletes file by file. It commits at its end, or aborts on an error.

        `retention` marks a DELETE as a retention policy's. Raises Conflict if the dataset has one open already.
        """
        draft = None
        try:
            with self.catalog.atomic():  # so that Ctrl+C during the commit finds `draft` set
                draft = self.datasets.begin(dataset, type, self.user, owner=self.catalog.owner, retention=retention)
            transaction = OpenTransaction(self.datasets, draft)
            yield transaction
            if not transaction.aborted:
                draft.commit()
        except BaseException:
            if draft:
                draft.abort_if_open()
            raise

    def scan(self, dataset: str, *, at: Transaction | str | datetime | None = None) -> pl.LazyFrame:
        """Like `read`, as a LazyFrame."""
        history = self.datasets.history(dataset)
        return history.view(None if at is None else history.at(at)).scan()

    def read(self, dataset: str, *, at: Transaction | str | datetime | None = None) -> pl.DataFrame:
        """The dataset's rows now, or as they stood `at` a time or a committed transaction, which may be its RID.

        Raises NotFound if the dataset is missing or had no commit by then.
        """
        return self.scan(dataset, at=at).collect()

    def files(self, dataset: str) -> list[str]:
        """The paths of the files in the dataset's view, sorted. Raises NotFound if it is missing."""
        return sorted(file.path for file in self.datasets.history(dataset).view().files())

    def transactions(self, dataset: str, *, limit: int = -1) -> list[Transaction]:
        """The dataset's transactions, open and aborted ones too, newest first. Raises NotFound if it is missing."""
        return self.datasets.history(dataset).transactions(limit=limit)

    def head(self, dataset: str) -> Transaction | None:
        """The dataset's newest committed transaction, or None if it has none or does not exist."""
        return self.datasets.head(dataset)

    def publish(self, transform: Transform, *, takes: timedelta = timedelta(minutes=1)) -> Spec:
        """Freezes a transform in place of whatever built the same outputs, and returns what it declares.

        Nothing is built yet. Each job `takes` that long on a simulated clock. Raises Refused if the code holds data
        from outside its function, or cannot be saved.
        """
        return self.specs.publish(transform, self.user, takes)

    def published(self, dataset: str) -> Spec | None:
        """What the transform that builds the dataset declares, or None if none does."""
        return self.specs.producer(self.name_of(dataset))

    def all_published(self) -> list[Spec]:
        """What each published transform declares."""
        return self.specs.all()

    def published_upstream(self, targets: Names) -> list[Spec]:
        """The transforms of the targets and of their ancestors, each after those that it reads from.

        Raises Refused if nothing builds a target, or if datasets are built from each other.
        """
        return self.specs.resolve(map(self.name_of, listed(targets)), upstream=True)

    def copy_transforms(self, source: "Workspace", target: str, *, takes: timedelta = timedelta(minutes=1)) -> None:
        """Publishes here what `source.published_upstream(target)` gives, without running any of its code."""
        for spec in source.published_upstream(target):
            self.specs.save(replace(spec, seconds=takes.total_seconds()), source.specs.code(spec), self.user)

    def force_snapshots(self) -> None:
        """Makes every published transform stale, and its next job a snapshot run, as a new semantic_version does."""
        for spec in self.specs.all():
            self.specs.renew(spec, self.user)

    def lineage(self, around: str | None = None) -> list[Node]:
        """The datasets that transforms connect, each after its inputs, and how fresh each is.

        With `around`, just that dataset, its ancestors and its descendants.
        """
        return lineage_of(self.builds, around)

    def staleness(self, dataset: str) -> str | None:
        """Why the dataset is out of date with its own inputs and logic; None if it is not, or nothing builds it."""
        spec = self.specs.producer(self.resources.dataset(dataset).name)
        return Progress(self.datasets, spec).staleness() if spec else None

    def build(
        self,
        targets: Names,
        force: bool = False,
        *,
        upstream: bool = True,
        retries: int = 0,
        backoff: timedelta = timedelta(),
        parameters: Mapping[str, Any] | None = None,
        wait: bool = True,
    ) -> Build | None:
        """Builds whatever is stale of the targets and their ancestors. Returns the build, or None if nothing is stale.

        `force` builds what is up to date too, and `upstream=False` leaves out the ancestors. A job whose code raises
        is tried `retries` more times, `backoff` apart. With `wait=False` the build is only queued.
        Raises BuildFailed if a job fails or the build is canceled, and Refused if nothing builds a target.
        """
        names = [self.resources.dataset(target).name for target in listed(targets)]
        request = BuildRequest(
            targets=names,
            upstream=upstream,
            force=force,
            retries=retries,
            backoff_seconds=backoff.total_seconds(),
            parameters=dict(parameters or {}),
        )
        if request.parameters:
            require_known(request.parameters, self.builds.resolve(request))
        rid = None
        try:
            with self.catalog.atomic():  # so that Ctrl+C during the commit finds `rid` set
                rid = self.builds.submit(request, self.user)
            if rid is None:
                return None
            if not wait:
                return self.builds.get(rid)
            self.scheduler.wait(lambda: self.builds.outline(rid).finished is not None)
        except KeyboardInterrupt:
            if rid:
                with suppress(NotFound):  # submitting it was rolled back
                    self.builds.cancel(rid)
            raise
        return self._outcome(rid)

    def deploy(self, frame: Any, dataset: str) -> Build:
        """Builds a frame into a dataset once, as a SNAPSHOT, with no published code. Returns the build.

        Raises BuildFailed if the frame cannot be computed or stored.
        """
        rid = self.scheduler.runner.deploy(as_frame(frame), self.name_of(dataset), self.user)
        return self._outcome(rid)

    def _outcome(self, rid: str) -> Build:
        build = self.builds.get(rid)
        if build.status is not BuildStatus.SUCCEEDED:
            raise BuildFailed(build.error or "The build was canceled.")
        return build

    def cancel(self, build: Build) -> None:
        """Cancels the build's unfinished jobs. Those that have finished keep their commits."""
        self.builds.cancel(build.rid)

    def jobs(self, dataset: str) -> list[Job]:
        """The jobs that have built the dataset or are to, newest first. Raises NotFound if it is missing."""
        return self.builds.jobs_on(dataset)

    def is_building(self) -> bool:
        """Whether any job is waiting or running."""
        return bool(self.builds.jobs.unfinished_ids())

    def next_job_due(self) -> datetime | None:
        """When the first of the jobs that run in this process ends on a simulated clock, or None if none runs."""
        return self.scheduler.runner.next_due()

    def create_schedule(
        self,
        name: str,
        targets: Names,
        trigger: Trigger | None = None,
        retrigger: bool = False,
        *,
        upstream: bool = False,
        inputs: Names = (),
        ignored: Names = (),
        projects: Names | None = None,
        force: bool = False,
        retries: int = 0,
        backoff: timedelta = timedelta(),
        abort_on_failure: bool = False,
        parameters: Mapping[str, Any] | None = None,
        parallel_by: str | None = None,
        description: str = "",
    ) -> Schedule:
        """Makes a schedule, or a new version of the one with this name, and returns it.

        It builds just the `targets`; with `upstream`, their ancestors too; with `inputs`, what connects those to them.
        It runs as its last editor unless it is scoped to `projects`. Raises Refused for a setting that cannot work,
        such as a parameter that no published transform of its build declares.
        """
        return self.schedule_directory.create(
            name,
            targets,
            trigger=trigger,
            retrigger=retrigger,
            upstream=upstream,
            inputs=inputs,
            ignored=ignored,
            projects=projects,
            force=force,
            retries=retries,
            backoff=backoff,
            abort_on_failure=abort_on_failure,
            parameters=parameters,
            parallel_by=parallel_by,
            description=description,
        )

    def copy_schedule(self, schedule: Schedule) -> Schedule:
        """Copies a schedule of another workspace, with the datasets, projects and last editor that it needs."""
        return self.schedule_directory.copy(schedule)

    def schedule(self, name: str) -> Schedule:
        """The schedule with this name or RID. Raises NotFound if there is none."""
        return self.schedule_directory.get(name)

    def schedules(self) -> list[Schedule]:
        """Every schedule, paused or not."""
        return self.schedule_directory.all()

    def find_schedules(self, query: str = "", **filters: Any) -> Found:
        """The schedules that match a URL query string, such as the schedule browser shows, or the same as keywords."""
        return self.schedule_directory.find(query, **filters)
