"""Splits a log into runs, sections and tables. The numbers are recorded as printed, and interpreted elsewhere."""

import re
from dataclasses import dataclass, field

from tfexplore.timing.readers.benchmark.prefixes import prefix_pattern
from tfexplore.timing.readers.benchmark.table import Table

MAIN = "main"
INITIALIZATION = "Initialization"

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_LOGGER = re.compile(r".*?(?:\.cc:\d+\]?|\b[VDIWE][ /]\w+ *(?:\( *\d+\))? *:|INFO:)\s")
# Each of these starts a message, so any text before it is a prefix added by a logger or a CI system.
_MESSAGE_START = re.compile(
    r"STARTING!|Graph: \[|Running benchmark for|(?:Average i|I)nference timings|(?:Inference|Warmup) \(\w+\): |={9,} \w"
)
_MAX_PREFIXES = 8
_SETTING = re.compile(r"(?P<key>[A-Za-z#][^:\[\]]{1,70}?)\.? ?: \[(?P<value>.*)\]$")
_TITLE = re.compile(r"[=\s]*((?:by )?run order|top by [\w ]+?|summary by [\w ]+?|delegate statistics)[=\s]*")
_REMARK = re.compile(r"flops estimate|applied .*delegate|created tensorflow lite .*delegate|dropping profilebuffer")
_FIGURE = re.compile(rf"([a-z][a-z0-9 ()]*?)(?:=|: +)({_NUMBER})")
_ROW_LIKE = re.compile(r"\d\.\d+%?[\s,;]+\d+\.\d")
_COMMAND = re.compile(r"(^|\s)--graph[= ]|benchmark_model\S*\s+(--|\\$|\$)")
# Every relevant line contains one of these. Checking for them first makes large amounts of other output cheap to skip.
_KEYWORDS = ("count=", ": [", "nodes ", "imings", "===", "rofiling info", "graph", "starting", "running bench", "(avg)",
         "(std)", "(first)", "flops", "delegate", "dropping", "run order", "top by", "benchmark_model")  # fmt: skip
_KEYWORD = re.compile("|".join(map(re.escape, _KEYWORDS)))

Figures = dict[str, float]


@dataclass
class Section:
    """The tables of one graph in one phase."""

    tables: list[Table] = field(default_factory=list)
    timings: Figures = field(default_factory=dict)  # statistics of the total op time, in microseconds
    nodes: int | None = None
    is_closed: bool = False


@dataclass
class Run:
    settings: dict[str, str] = field(default_factory=dict)
    passes: list[Figures] = field(default_factory=list)  # the statistics of each timed pass, in microseconds
    wall: Figures = field(default_factory=dict)  # the wall times on the final line, in microseconds
    sections: dict[str, Section] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    has_started: bool = False

    @property
    def has_results(self) -> bool:
        has_rows = any(table.size for section in self.sections.values() for table in section.tables)
        return has_rows or bool(self.wall) or len(self.passes) > 1


def scan(text: str) -> list[Run]:
    scanner, previous = _Scanner(), ""
    for line in text.splitlines():
        if "%" in line and scanner.read_table_line(line, previous):
            continue
        if _KEYWORD.search(lowered := line.lower()):
            scanner.read_other_line(line, lowered)
        elif scanner.table and _ROW_LIKE.search(line):
            scanner.table.unreadable += 1
        previous = line
    scanner.check_for_truncation(text[-4000:])
    return scanner.runs


class _Scanner:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.prefixes: dict[re.Pattern[str], None] = {_LOGGER: None}
        self.begin_run()

    def begin_run(self) -> None:
        self.run = Run()
        self.runs.append(self.run)
        self.phase, self.key, self.title = MAIN, MAIN, ""
        self.table: Table | None = None

    @property
    def section(self) -> Section:
        return self.run.sections.setdefault(self.key, Section())

    def read_table_line(self, line: str, previous: str) -> bool:
        is_header = "cdf" in line or "CDF" in line or "Cdf" in line
        if is_header and (table := Table.from_header(line) or Table.from_header(f"{previous} {line}")):
            self.begin_table(table)
        elif self.table and (line.count("%") > 1 or _ROW_LIKE.search(line)):
            self.table.add(line)
        else:
            return False
        return True

    def begin_table(self, table: Table) -> None:
        table.title = self.title
        is_repeated = table.title and any(earlier.title == table.title for earlier in self.section.tables)
        if is_repeated or (self.section.is_closed and self.section.tables):
            self.begin_run()
        self.section.tables.append(table)
        self.table, self.title = table, ""

    def check_for_truncation(self, tail: str) -> None:
        """Count the last row as unreadable if the file ends in the middle of it, since its name may be incomplete."""
        table = self.table
        row = table.pending[-1] if table and table.pending else None
        if not table or not row or row[table.columns.index("cdf")].strip().startswith(("100", "99.99")):
            return
        *_, before, last = ["", "", *tail.rstrip().splitlines()]
        if last.endswith(row[-1]) and tail.endswith(last):
            table.pending.pop()
            table.unreadable += 1
        elif before.rstrip().endswith(row[-1]) and not _ROW_LIKE.search(last) and "```" not in last:
            table.unreadable += 1

    def read_other_line(self, line: str, lowered: str) -> None:
        if (opening := _MESSAGE_START.search(line, 0, 300)) and len(self.prefixes) < _MAX_PREFIXES:
            self.prefixes[re.compile(r"\s*" + prefix_pattern(line[: opening.start()]))] = None
        start = max((match.end() for prefix in self.prefixes if (match := prefix.match(line))), default=0)
        message, text = (part[start:].strip(' \t",;>|') for part in (line, lowered))
        if not (self.read_heading(message, text) or self.read_section_figures(text) or self.read_wall_time(text)):
            self.read_setting(message, text)

    def read_heading(self, message: str, text: str) -> bool:
        if title := _TITLE.fullmatch(text):
            self.title = title[1]
        elif re.search(r"profiling info for (benchmark init|regular)", text):
            if "initialization" in text and MAIN in self.run.sections:
                self.begin_run()
            self.key = self.phase = INITIALIZATION if "initialization" in text else MAIN
        elif graph := re.match(r"(primary graph|subgraph \(index|delegate internal).*?(?= profile|:?$)", text):
            if "timings" in text:
                return False
            name = message[: graph.end()]
            if graph[1] == "primary graph":
                self.key = self.phase
            else:
                self.key = name if self.phase == MAIN else f"{INITIALIZATION}: {name}"
            self.run.sections.setdefault(self.key, Section())
        else:
            return False
        self.table = None
        return True

    def read_section_figures(self, text: str) -> bool:
        if "timings (microseconds)" in text:
            self.section.timings = _figures(text.partition("(microseconds)")[2]) | {"same": "all same" in text}
        elif early := re.search(rf"(\d+) runs, avg ({_NUMBER}) ms, \d+ nodes defined (\d+) nodes observed", text):
            if self.section.tables:
                self.begin_run()
            self.section.timings = {"count": float(early[1]), "avg": 1000 * float(early[2])}
            self.section.nodes = int(early[3])
        elif observed := re.search(r"(\d{1,9}) nodes observed", text):
            self.section.nodes, self.section.is_closed = int(observed[1]), True
        elif executed := re.search(r"number of nodes executed: (\d{1,9})", text):
            if self.section.is_closed:
                self.begin_run()
            self.section.nodes = int(executed[1])
        else:
            return "memory (bytes)" in text
        self.table = None
        return True

    def read_wall_time(self, text: str) -> bool:
        if "inference timings in us" in text:
            wall = _figures(text.partition("in us:")[2])
            if self.run.wall and (wall != self.run.wall or self.run.sections):
                self.begin_run()
            self.run.wall = wall
        elif "running benchmark for" in text:
            if self.run.wall or self.run.sections:
                self.begin_run()
            self.run.has_started = True
        elif re.search(r"count=\d+ (first|curr)=", text):
            if self.run.has_started:
                self.run.passes.append(_figures(text[text.index("count=") :]))
        elif cli := re.match(rf"((?:inference|warmup) \(\w+\)): +({_NUMBER}) ms(?: \((\d+) runs)?", text):
            if cli[1] in self.run.wall:
                self.begin_run()
            self.run.wall[cli[1]] = 1000 * float(cli[2])
            self.run.wall |= {"count": float(cli[3])} if cli[3] else {}
        else:
            return False
        return True

    def read_setting(self, message: str, text: str) -> None:
        setting = _SETTING.match(message)
        is_repeated = bool(setting and setting["key"] in self.run.settings and self.run.has_results)
        is_command = self.run.has_results and _COMMAND.search(text)
        if is_repeated or is_command or (text == "starting!" and (self.run.has_started or self.run.has_results)):
            self.begin_run()
        if setting:
            self.run.settings[setting["key"]] = setting["value"]
        self.run.has_started |= text == "starting!" or text.startswith("graph: [")
        if _REMARK.search(text):
            self.run.remarks.append(message)


def _figures(text: str) -> Figures:
    return {name.strip(): float(value) for name, value in _FIGURE.findall(text)}
