//! Every parameter of the view that is not a filter. The filters are the engine's dimensions.
//!
//! The URL, `--set` and the reference page all come from this list. Programs use these names: add, and never rename.

/// What a parameter's value may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// One of these values, each with its label. The first is the default.
    Choice(&'static [(&'static str, &'static str)]),
    /// The id of a tab.
    Tab,
    /// The id of a dimension.
    Dimension,
    /// The id of a measure.
    Measure,
    /// Measures, or a dump's events and metrics, with commas between them.
    Measures,
    /// `START-END` on the axis.
    Span,
    /// A whole number from the first to the second.
    Number(u64, u64),
    /// `N:D`
    Ratio,
    /// A number in hexadecimal.
    Address,
    /// What names an Arm core.
    Core,
    /// Anything, or what only the open files decide.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// One that ends in a dot is a family, whose members have a name after it.
    pub name: &'static str,
    /// The label of its control.
    pub label: &'static str,
    pub values: Values,
    /// What its absence means, in words. Empty for a choice, or for nothing at all.
    pub default: &'static str,
    pub help: &'static str,
}

impl AsRef<str> for Parameter {
    fn as_ref(&self) -> &str {
        self.name
    }
}

impl Parameter {
    /// The key of a member of its family.
    pub fn of(self, member: &str) -> String {
        format!("{}{member}", self.name)
    }

    /// The member of its family that a key names.
    pub fn member(self, key: &str) -> Option<&str> {
        key.strip_prefix(self.name)
            .filter(|_| self.name.ends_with('.'))
    }
}

pub fn find(key: &str) -> Option<Parameter> {
    (ALL.iter().copied()).find(|it| it.name == key || it.member(key).is_some())
}

/// Whether a key narrows the figures. All that is not declared here is taken for a dimension's.
pub fn is_filter(key: &str) -> bool {
    find(key).is_none_or(|found| found == TIME)
}

macro_rules! parameters {
    ($($constant:ident = $name:literal, $label:literal, $values:expr, $default:literal, $help:literal;)*) => {
        $(pub const $constant: Parameter = Parameter { name: $name, label: $label, values: $values, default: $default, help: $help };)*
        pub const ALL: &[Parameter] = &[$($constant),*];
    };
}

use Values::{Address, Choice, Core, Dimension, Measure, Measures, Number, Ratio, Span, Tab, Text};

const ANY: Values = Number(0, u32::MAX as u64);

parameters! {
    URL = "url", "URL", Text, "", "A file for the page to fetch; may be repeated";
    EXAMPLE = "example", "Example", Text, "", "One of the empty page's examples";
    REPORT = "report", "Report", Text, "", "A shared report, whole";
    TAB = "tab", "Tab", Tab, "the first", "The tab that is shown";
    PANEL = "panel", "Panel", Text, "the first", "The id of the panel that the main pane shows, with those that go with it";
    SELECT = "select.", "Selected", Text, "nothing", "After the dot, a filter's key. What the details pane explains; it narrows nothing";
    TIME = "time", "Selection", Span, "everything", "The selected time, which narrows every tab";
    ZOOM = "zoom", "Zoom", Span, "everything", "The part of the axis that is in view";
    SEARCH = "q", "Search", Text, "", "Words that the rows of the tab's tables must hold";
    FOLD = "fold.", "Folded", Text, "nothing", "After the dot, a panel's id. The folded rows of its tree, or `all` and then the unfolded ones";
    SORT = "sort.", "Sort", Text, "the table's own", "After the dot, a panel's id. A column's title, after `-` for descending order";

    EVENT = "event", "Event", Text, "the first", "The sampled event";
    CAPTURE = "capture", "Run", ANY, "all", "One of several captures that were opened together, from 0, to show alone";
    RUN = "run", "Run", ANY, "all, combined", "The run of a dump, from 0";
    BASELINE_RUN = "baseline-run", "Baseline's run", ANY, "all, combined", "The run of the baseline's dump";
    MIDR = "midr", "Core", Core, "the file's", "The core that the file is from";
    PMU_MIDR = "midr.", "Core", Core, "the file's", "After the dot, a PMU's name. That PMU's core";
    BASELINE_MIDR = "baseline-midr", "Baseline's core", Core, "the file's", "The core that the baseline is from";
    SLOTS = "slots", "Slots per cycle", Number(1, 65_535), "the core's", "The width of a core that has no table";
    SVE_BITS = "sve-bits", "SVE bits", Number(1, 65_535), "the core's", "The vector length of a core that has no table";
    MTC_PERIOD = "mtc-period", "MTC period", Number(0, 15), "the file's", "The `mtc_period` that a trace was recorded with";
    TSC_ART_RATIO = "tsc-art-ratio", "TSC:ART ratio", Ratio, "the file's", "The traced machine's `tsc_art_ratio`";
    MAX_NONTURBO_RATIO = "max-nonturbo-ratio", "Maximum non-turbo ratio", Number(0, 255), "the file's", "The traced machine's `max_nonturbo_ratio`";
    BASE = "base.", "Load address", Address, "0", "After the dot, a binary's name. Its load bias in a raw trace";

    TRACKS = "tracks", "Tracks", Dimension, "`cpu`", "What the timeline has a track for";
    HEIGHT = "height", "Height", Measure, "the source's first", "What a track's height shows";
    TRACK_COLOUR = "track-colour", "Colour by", Text, "what suits the tab", "What the colours of tracks stand for: `function`, `module`, `thread` or `none`, and for samples also `sve`, `source`, `op` or `mode`";
    PIN = "pin", "Pinned", Text, "nothing", "The names of the tracks that stay at the top, one a line";
    IDLE = "idle", "Idle time", Choice(&[("fold", "Folded"), ("keep", "To scale")]), "", "Whether long stretches in which nothing was recorded are drawn narrow";
    COUNTER_TRACKS = "counter-tracks", "Counters", Choice(&[("all", "Summed"), ("place", "Each")]), "", "Whether a dump has a track for each metric, or for each CPU or thread. Without it, a short dump with top-down or predicates by CPU has `place`";
    PLOT = "plot", "Show", Text, "the first", "The metric that a dump's heatmap shows, or `event:` and an event";
    NODE = "node", "Node", Text, "the end of the largest branch", "The metric of the top-down tree whose advice and next command are shown";

    BY = "by", "Group by", Dimension, "`function`", "The rows of Hot spots, and of the rankings in SVE and Memory";
    THEN = "then", "Then by", Dimension, "", "The rows under each row of Hot spots";
    COLUMNS = "columns", "Columns", Measures, "the usual ones", "The measures in Hot spots";
    ROWS = "rows", "Rows", Dimension, "`function`", "The rows of the SVE heatmap";
    COLOUR = "colour", "Colour", Text, "`not-full`", "What the SVE heatmap shows: `not-full`, `full`, `partial`, `empty` or `sve`; for a dump also `lanes`, `retired`, `predicated`, `flops` or `flops-per-cycle`";
    HEAT = "heat", "Colour", Choice(&[("accesses", "Accesses"), ("latency", "Mean load latency"), ("l1-miss", "L1 misses"), ("tlb-walk", "TLB walks"), ("stores", "Stores")]), "", "What the heatmap of addresses shows";
    STAGE = "stage", "Stage", Choice(&[("total", "Total"), ("issue", "Issue"), ("translation", "Translation"), ("execution", "Execution"), ("instruction", "Instruction")]), "", "The part of a load's latency that the histogram shows";
    BRANCHES_BY = "branches-by", "Group by", Dimension, "`instruction`", "The rows of Branches";
    FRAMES = "frames", "Frames", Dimension, "`function`", "What a flame graph's boxes are; a dimension of the code";
    TOP = "top", "At the top", Choice(&[("callers", "Callers"), ("sampled", "Running code")]), "", "The roots of a flame graph";
    FLAME_ZOOM = "flame-zoom", "Zoomed to", Text, "everything", "The box that fills a flame graph's width, by a hash of its name and its callers'";
    FRAME = "frame", "Frame", Text, "the heaviest", "The frame whose callers and callees are shown";
    TREE = "tree", "Down to", Choice(&[("1000", "0.1%"), ("100", "1%"), ("all", "All")]), "", "The smallest part of the whole that a call tree shows";
    CALL = "call", "Call", Text, "", "One call of a trace: its thread's number and its span, as in `2:1200-1850`";
    FIRST_THREAD = "lane", "First thread", ANY, "", "The number of the thread whose flame chart comes first";
    STREAM = "stream", "Stream", ANY, "the first", "The stream whose packets are listed";
    COUNTS = "counts", "Counts", Choice(&[("trace", "Trace"), ("samples", "Samples")]), "", "What Code shows for a capture that has both";
    AT = "at", "At", Text, "the hottest", "The address or `FILE:LINE` that Code scrolls to";
    SOURCE_FILE = "src", "File", Text, "the hottest line's", "The source file that Code shows";
    LAYOUT = "layout", "Layout", Choice(&[("beside", "Side by side"), ("stacked", "Stacked")]), "", "How Code places source and assembly";
    COMPARE_BY = "compare-by", "Match by", Dimension, "`function`", "The rows of Compare; a dimension of the code";
    PER = "per", "Per", Choice(&[("run", "Run"), ("second", "Second"), ("instructions", "1,000 instructions")]), "", "What two dumps' counts are divided by";

    LIST = "list", "Show", Choice(&[("events", "Events"), ("metrics", "Metrics"), ("quirks", "Quirks"), ("cores", "Cores")]), "", "What Events lists";
    CLUSTER = "cluster", "Cluster", Text, "the first", "On mixed cores, the MIDR that Events is about";
    VERSUS = "versus", "Compare with", Core, "", "A second core, whose events are compared with the first's";
    PICK = "pick", "Metrics", Text, "", "The metrics that Events writes a command for";
    COUNTERS = "counters", "Counters", ANY, "the core's", "How many counters that command may use at once";
}
