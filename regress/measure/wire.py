"""The protocol between regress and its workers: every request and reply, as plain data.

Framing. A worker has one pipe for requests and one for messages, and each carries one line of JSON at a time. A request
is `[class name, fields]`, and `Request[R]` names the type of its reply. Each request gets one `Message`, in order, so
several may be sent before the first is answered. Tuples arrive as lists. Nothing is ever unpickled, because a worker
runs a pull request's code. The worker's own output goes to a third pipe. It exits when the requests' pipe closes.

Order. `[...]` is optional, and `{...}` may be repeated.

    fork server   {Preload | Fork}
    worker        [DescribeInterpreter] Start Expect [CheckInherited] {loading | case}
    loading       Survey | Expect | ListCases | Load | Prime | BeginFootprints | NoteLoaded
    case          Enter SetUp (calls | program | quantity) TearDown Leave
    calls         FirstCall AfterFirstCall (timing | profile | AllocatingLines) | ProfileFirstCall Collect | Verify
                  | KeptMemory
    timing        [ListOrigins] [BeforeTiming [UseWallClock] {WarmUp | Pin | TimeBlock}] Describe
                  [CheckAgain | {SummarizeOutput}] [PeakMemory]
    profile       CountCalls {WarmUp | Pin | ListOperators | ListKernels | BeginProfile {ProfileBlock} Collect}
    program       [ListOrigins] [Trace] [UseWallClock] {Reset RunProgram} Describe
    quantity      [ListOrigins] ReadQuantity [HasFilledCache] Describe

A worker that was started for a target enters no case. It takes `RecordLaunches`, `CompilePrograms` and `TimePrograms`.

A case may be cut short after any request, and regress may stop and continue its process at any moment.

Failures. If a handler raises, the message has a `refusal` in place of the `reply`, and the worker goes on. A case runs
in a forked child where that is safe. When the child ends, by a crash or by `Leave`, its parent sends `exited` in place
of the reply, and answers from then on. Time limits and the death of a whole worker are for regress's end to detect.

Notes. Any message may also carry the caveats that arose, and the slow imports that were made, since the last one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar

R = TypeVar("R")

#: A code and a message.
Remark = list[str]

#: What a first call finds in the case's compiler caches: nothing, its own earlier compile, or whatever is there.
#: `filled` is as `warm`, for a call whose compile is not timed.
CacheState = Literal["cold", "warm", "filled", "any"]

#: What a case measures: a Python function, a whole program, or a number that the suite gives.
Subject = Literal["calls", "program", "quantity"]


class Request(Generic[R]):
    """A subclass with fields is a dataclass. `worker/main.py` has a handler for each."""


class Refusal(TypedDict):
    code: str
    reason: str
    out_of_memory: bool


class Import(TypedDict):
    """An `import` statement of the suite that loaded a third-party package."""

    name: str
    fromlist: list[str]
    file: str  #: The file of its top-level package.
    variables: dict[str, str | None]  #: The environment variables that the suite had set or removed by then.
    seconds: float
    is_first: bool  #: It is this worker's first import from that package.


class Message(TypedDict, total=False):
    reply: Any
    refusal: Refusal
    exited: int  #: The exit status of the child that was running a case.
    caveats: list[Remark]
    imports: list[Import]


# Starting a worker, and loading suites


class Interpreter(TypedDict):
    installation: str  #: This is the same for all virtual environments of one Python.
    executable: str
    prefix: str
    path: list[str]
    environ: dict[str, str]  #: With what its start has set, as by a `.pth` file.
    modules: list[str]  #: The files of those that its start has imported, but for the standard library's.
    compilers: list[str]  #: The compilers that the worker knows, in the order in which they must be primed.


class DescribeInterpreter(Request[Interpreter]):
    """Ask before `Start`, which changes `sys.path`."""


class Target(TypedDict):
    """A card to stand in for. `model/targets.py` has the meaning of its limits."""

    name: str
    product: str
    backend: str  #: Triton's: `cuda` or `hip`.
    capability: list[int]
    warp_size: int
    processors: int
    processor_threads: int
    processor_registers: int
    processor_shared: int
    block_shared: int
    memory_gib: int
    l2_mib: int
    folder: str  #: For the programs, which all sides share.


@dataclass
class Start(Request[None]):
    root: str
    foreign_roots: list[str]  #: Other checkouts of the project, at which an editable install may point.
    scratch: str
    bytecode: str  #: The folder for the project's `.pyc` files.
    sizes: list[str]  #: The rules of `--size`.
    tool_path: list[str]  #: regress's own `sys.path`, where a kind of suite may find the packages that it needs.
    arguments: list[str]  #: The words of `--suite-args`.
    timers: list[str]  #: The functions of `--timer`.
    target: Target | None


@dataclass
class Expect(Request[None]):
    """Name all files of the suite before any is loaded, since one may import another."""

    files: list[str]


@dataclass
class Survey(Request[dict[str, str]]):
    """Find the files that are suites, each with the name of its kind. Nothing is imported into this worker."""

    paths: list[str]  #: Files and folders. If there are none, the usual places are searched.


class CaseInfo(TypedDict):
    handle: str  #: This names the case in every worker of its side.
    suite: str | None
    benchmark: str
    params: dict[str, str]
    source: str | None
    arguments: str | None
    metric: str
    unit: str
    better: str | None
    timeout_s: float | None


class Listing(TypedDict):
    cases: list[CaseInfo]
    software: dict[str, str]
    used_sizes: list[str]


@dataclass
class ListCases(Request[Listing]):
    """Load one file, and describe its cases."""

    file: str
    kind: str


@dataclass
class Load(Request[None]):
    files: dict[str, str]  #: Each file has the name of its kind.


@dataclass
class Prime(Request[None]):
    """Pay a compiler's one-off costs, so that no case does."""

    compiler: str
    cold: bool  #: Cold compiles will be timed, so the priming must not come from a cache.


class Origins(TypedDict):
    modules: dict[str, str]  #: The file of each module.
    libraries: list[str]  #: Shared libraries and programs.
    opened: list[str]  #: Other files that were read. Only a worker that records footprints knows of them.


class ListOrigins(Request[Origins]):
    """Tell where the loaded code came from."""


@dataclass
class BeginFootprints(Request[None]):
    """From now on, write all that this worker and its forks use to the file `log`. Ask before anything is loaded."""

    log: str
    edited: dict[str, list[str]]  #: The changed functions of each edited Python file.


class UseOfChange(Request[Literal["none", "loaded", "entered"]]):
    """Whether this process has loaded a module with a changed function, and whether it has entered one."""


class NoteLoaded(Request[None]):
    """Add the loaded modules and libraries to that log."""


# The fork server

#: Where a reply blames a package, this names the priming of a compiler.
PRIMING = "{} primed"


@dataclass
class Preload(Request[str | None]):
    """Import and prime. If a package cannot be shared, the reply names it, and the fork server is of no more use."""

    imports: list[Import]
    compilers: list[str]
    toolchain: str  #: The folder for the compilers' caches.
    cold: bool
    unshared: list[str]  #: Packages that no import may bring with it.


@dataclass
class Fork(Request[int]):
    """Start a worker, and give its process id. Its three pipes are sent over the socket `channel`."""

    channel: int
    environ: dict[str, str]
    cwd: str
    interpreter: Interpreter
    ended: list[int]  #: Earlier workers, whose exit status is no longer needed.


@dataclass
class CheckInherited(Request[str | None]):
    """Name a package that this worker got from the fork server, but would itself have loaded from other files."""

    roots: list[str]  #: Every tree of the project.


# One case


class Enter(Request[int | None]):
    """Fork a child for one case, and give its process id. None means that the worker runs the case itself."""


class Ready(TypedDict):
    subject: Subject
    sliceable: bool  #: It may be frozen while it runs, as far as can be told beforehand.
    once: bool  #: It is a program of which only the first run counts.
    to_prime: list[str]  #: The compilers that it may use.
    timeout_advice: str  #: What to tell the user if the first call runs out of time.


@dataclass
class SetUp(Request[Ready]):
    handle: str
    cache: str  #: The folder for this case's compiler caches.
    measures_compile: bool
    profiles: bool = False  #: Sample the set-up, for `ProfileFirstCall`.


class TearDown(Request[None]):
    """Let the harness finish the case. It may still fail, as by an assertion."""


class Leave(Request[None]):
    """Forget the case. A child exits. A worker that ran the case itself refuses if it is unfit for another."""


class FirstCall(Request[float]):
    """Make the first call and wait for its work. The reply is in wall-clock seconds, whatever the case's timer is."""


class Compiled(TypedDict):
    phases: dict[str, float]  #: The seconds of each phase, without the phases inside it.
    metrics: dict[str, float]  #: Seconds by the compiler's own clock.
    refusals: dict[str, Remark]  #: By metric.


class SetUpTimes(TypedDict):
    has_compiled: bool  #: The set-up compiled something that counts as the case's compile time.
    compiling_s: float  #: The time within compilers. It is zero for one whose work cannot be followed.
    whole_s: float


class FirstCallReport(TypedDict):
    has_compiled: bool
    set_up: SetUpTimes
    compiled: Compiled
    counters: dict[str, int]  #: The hits and misses of the compilers' caches.
    is_tuned: bool
    to_prime: list[str]  #: The compilers that it used.
    can_forget: bool  #: This process can be made to compile the same code again.
    imported: bool  #: The call imported a module.
    other_caches: list[str]  #: The caches that a slow call wrote to, if no known compiler ran.


#: A shorter first call compiled nothing, unless a known compiler says that it did.
LONG_FIRST_CALL_S = 0.05


@dataclass
class AfterFirstCall(Request[FirstCallReport]):
    cache: CacheState
    frozen: list[list[float]]  #: The start and end, by `perf_counter`, of each span for which the case was frozen.


class Checked(TypedDict):
    timer: str
    has_reference: bool
    shares_inputs: bool  #: The reference may have read what the kernel wrote, so `Verify` is needed.


class BeforeTiming(Request[Checked]):
    """Check the output against the reference's, and prepare the timer."""


class UseWallClock(Request[None]):
    """Time the case by the wall clock, because the other side has another timer."""


class Verify(Request[None]):
    """Run the reference on inputs that the kernel has never touched, then the kernel, and compare their outputs."""


class Numbers(TypedDict):
    """An array, or a sample of it followed by the means of its parts."""

    shape: list[int]
    values: list[float]
    rtol: float
    atol: float


#: The parts of an output by their place in it, such as `[0].data`. A part that cannot be compared is left out.
OutputSummary = dict[str, Numbers | str]


class SummarizeOutput(Request[OutputSummary]):
    """Make one untimed call, and describe what it returns."""


@dataclass
class CheckAgain(Request[None]):
    """Check the output against the reference's after the timed calls."""

    changes_inputs: bool  #: Check it on changed inputs too.


class Structure(TypedDict, total=False):
    kernels: list[dict[str, Any]] | None  #: None if a compiler ran whose output cannot be read.
    graph_breaks: list[dict[str, Any]]
    recompiles: int
    peak_memory_bytes: int | None
    launches: list[dict[str, Any]]


class Facts(TypedDict):
    """What a case's rows record beside their values."""

    protocol: dict[str, str]
    hardware: dict[str, str]
    software: dict[str, str]
    info: dict[str, str]
    version: str | None
    flops: float | None
    bytes: float | None
    structure: Structure | None


@dataclass
class Describe(Request[Facts]):
    inspect: bool  #: Also read the compiled program.


# Measuring


class Usage(TypedDict):
    call_s: float  #: The wall time of one call.
    threads: int  #: How many were busy.
    computes: bool  #: The time is spent in these threads, so they can be pinned.


@dataclass
class MakeRoom(Request[None]):
    """From now on, a call's large temporaries lie elsewhere in each block."""


@dataclass
class WarmUp(Request[Usage]):
    reference: bool  #: Run the case's reference, and not the case.


@dataclass
class Pin(Request[bool]):
    """Give each busy thread one of `cores`, or unpin all threads if there are none. False if that is not allowed."""

    cores: list[int]


class Timing(TypedDict):
    seconds: float
    delay: float  #: How long the threads were ready to run, but had no core.
    lead: float  #: The seconds of the lead-in calls.
    lead_delay: float


@dataclass
class TimeBlock(Request[Timing]):
    """Time `calls` calls, after `lead_in` calls that refill the processor's caches and wake the threads."""

    calls: int
    lead_in: int
    reference: bool


class Trace(Request[Origins | None]):
    """Run a program untimed, which also fills the file caches. None means that it cannot be traced."""


class Reset(Request[None]):
    """Do what must come before each run of a program."""


class ProgramTimes(TypedDict):
    reading: float | None  #: The time that the program itself reported.
    wall_s: float
    cpu_s: float
    pinned: bool


@dataclass
class RunProgram(Request[ProgramTimes]):
    cores: list[int]  #: Every process of the program is pinned to these. If there are none, it may use all.


class ReadQuantity(Request[float | None]):
    """Read the number that the case gives."""


class HasFilledCache(Request[bool]):
    """Tell whether the case has written to its compiler caches since it was entered."""


#: A function, a file from the project's root, a line and a number of bytes. The file is empty where it is unknown.
HeldBytes = tuple[str, str, int, int]


@dataclass
class KeptMemory(Request[list[HeldBytes] | str]):
    """Make the first call, and list what it allocated and still holds, or say why that is unknown."""

    in_python: bool  #: Also trace Python's allocations, which makes a compile up to ten times as long.


#: Sizes are rounded to this, so that most cases give one value in every trial and are compared exactly.
MEMORY_GRAIN = 1 << 10


class PeakMemory(Request[int | str]):
    """Give a call's peak in bytes, or why it is unknown. Tracing slows calls, so nothing may be timed after this."""


# Compiling for a target. Each case or program gets a fork of its own, and `processes` of them run at once.


class Launched(TypedDict):
    name: str
    file: str | None
    line: int | None
    arguments: dict[str, str]
    config: str | None
    grid: list[int]
    program: str | None  #: The digest of what the back end is to compile. None if the front end failed.
    fault: Remark | None  #: The launch raised, as it would on a card.


class Recorded(TypedDict):
    launches: list[Launched]
    refusal: Remark | None
    caveats: list[Remark]
    modules: dict[str, str]  #: The file of each module that the case imported.


@dataclass
class RecordLaunches(Request[list[list[Recorded]]]):
    batches: list[list[str]]  #: Of handles.
    processes: int
    timeout_s: float


class Figures(TypedDict):
    code: str
    registers: int
    spill_bytes: int
    shared_memory: int
    warps: int
    instructions: int


class Built(TypedDict):
    figures: Figures | None  #: With these comes a listing, in the target's folder as `DIGEST.txt`.
    fault: Remark | None
    excess: tuple[int, int, str] | None  #: What it needs, the target's limit, and of what.


@dataclass
class CompilePrograms(Request[list[Built]]):
    digests: list[str]
    processes: int
    timeout_s: float


@dataclass
class TimePrograms(Request[list[float | None]]):
    """Compile again, and give the processor time of each. None for one that failed."""

    digests: list[str]
    processes: int
    timeout_s: float


# Profiling

#: A qualified name, a file, a line, and whether the file is a library's.
Frame = tuple[str, str | None, int | None, bool]

#: The outermost frame comes first.
Stack = tuple[Frame, ...]

Method = Literal["samples", "lines", "operators", "kernels"]


class CallCounts(TypedDict):
    calls: list[tuple[Frame, int]] | None  #: For each of the project's functions. A number that varies is -1.
    events: int  #: The project's lines that ran, plus the calls and returns of any function.
    is_compiled: bool
    has_torch: bool
    timer: str
    on_device: bool


class CountCalls(Request[CallCounts]):
    """Count what one call does."""


class ListOperators(Request[list[tuple[Stack, list[str]]]]):
    """List torch's operators in one call, with the shapes and dtypes of each run."""


class ListKernels(Request[dict[str, int]]):
    """Count the launches of each of a device's kernels in one call."""


@dataclass
class BeginProfile(Request[None]):
    method: Method
    one_thread: bool  #: One thread does all the work, so its own clock can leave out what other processes took.


@dataclass
class ProfileBlock(Request[Timing]):
    """The reply's `lead` is the time of `lead_in` calls that were not profiled, after as many to refill the caches."""

    calls: int
    lead_in: int


class ProfileFirstCall(Request[None]):
    """Sample the first call, as the only block."""


class Batches(TypedDict):
    frames: list[Frame]
    stacks: list[list[int]]  #: Indices into `frames`.
    seconds: list[list[tuple[int, float]]]  #: For each batch, indices into `stacks` with their seconds a call.


@dataclass
class Collect(Request[Batches]):
    batches: list[list[int]]  #: The indices of the blocks that make up each batch.


class AllocatingLines(Request[list[HeldBytes]]):
    """List the lines that hold memory at a call's peak."""
