//! What tools print in place of counts, with the likely cause and the remedy.

enum Advice {
    /// The id of one of `pmu`'s quirks.
    Quirks(&'static [&'static str]),
    Text(&'static str),
}

/// A message that a tool prints.
pub(crate) struct Complaint {
    signs: &'static [&'static str],
    advice: Advice,
    /// Whether it also matters when counts follow.
    pub taints: bool,
}

const fn refusal(signs: &'static [&'static str], advice: Advice) -> Complaint {
    Complaint {
        signs,
        advice,
        taints: false,
    }
}

/// The most telling first.
static COMPLAINTS: [Complaint; 15] = [
    refusal(
        &["failed to write -1 to", "perf_harden"],
        Advice::Quirks(&["android-harden"]),
    ),
    refusal(
        &[
            "perf_event_paranoid",
            "Access to performance monitoring",
            "may not have permission to collect",
            "No permission to enable",
        ],
        Advice::Quirks(&["paranoid", "container"]),
    ),
    Complaint {
        signs: &["Workload failed", "failed to prepare workload"],
        advice: Advice::Text(
            "The command to measure could not be started. Check its path, and put `--` before it.",
        ),
        taints: true,
    },
    Complaint {
        signs: &[
            "trigger hardware counter",
            "more than the number of available CPU PMU",
        ],
        advice: Advice::Text(
            "simpleperf multiplexed the events and does not scale counts, so they are too low. Count fewer events at once.",
        ),
        taints: true,
    },
    refusal(
        &[
            "event syntax error",
            "Unknown event",
            "invalid or unsupported event",
            "Unable to find PMU or event",
            "Cannot find PMU",
            "Cannot find metric or group",
        ],
        Advice::Text(
            "The tool does not know this name on this CPU. `perf list` shows those it knows; a raw code such as r11 needs no name, and the Events tab writes such commands.",
        ),
    ),
    refusal(
        &["Operation not permitted", "returned with 1 "],
        Advice::Quirks(&["container", "paranoid"]),
    ),
    refusal(
        &[
            "event is not supported",
            "is not supported on the device",
            "No supported events found",
            "sys_perf_event_open() syscall returned",
            "No such device",
        ],
        Advice::Quirks(&["vm-no-pmu", "no-pmu-driver"]),
    ),
    refusal(
        &[
            "perf not found for kernel",
            "perf: command not found",
            "perf: not found",
            "Command 'perf' not found",
            "linux-perf-",
        ],
        Advice::Text(
            "perf is not installed for the running kernel. Install linux-perf, or linux-tools-$(uname -r) on Ubuntu.",
        ),
    ),
    refusal(
        &["Too many open files", "Too many events are opened"],
        Advice::Text(
            "Each event takes a file descriptor on each CPU. Raise the limit with `ulimit -n`.",
        ),
    ),
    refusal(
        &["Problems finding threads of monitor", "No such process"],
        Advice::Text("The process to watch does not exist. Check the id given to -p or -t."),
    ),
    refusal(
        &["Usage: perf stat", "Usage: simpleperf"],
        Advice::Text(
            "The tool refused its options and printed its usage. The lines before say which one.",
        ),
    ),
    refusal(&["Permission denied"], Advice::Quirks(&["paranoid"])),
    refusal(
        &["counter value  event name"],
        Advice::Text("This is WindowsPerf's table. Run `wperf stat` again with --json."),
    ),
    refusal(
        &["# To display the perf.data header", "# Overhead "],
        Advice::Text("This is the output of `perf report`. Open the perf.data file itself."),
    ),
    refusal(
        &["[ perf record:"],
        Advice::Text(
            "This is what `perf record` printed while it ran. Open the perf.data file that it wrote.",
        ),
    ),
];

/// The complaint in a line, with its rank: the lower, the more telling.
pub(crate) fn find(text: &str) -> Option<(usize, &'static Complaint)> {
    COMPLAINTS
        .iter()
        .enumerate()
        .find(|(_, complaint)| complaint.signs.iter().any(|sign| text.contains(sign)))
}

impl Complaint {
    pub fn advice(&self) -> String {
        match self.advice {
            Advice::Text(text) => text.into(),
            Advice::Quirks(ids) => {
                let quirks = ids.iter().filter_map(|id| pmu::quirk(id));
                quirks
                    .map(|quirk| format!("{}. {} {}", quirk.title, quirk.cause, quirk.remedy))
                    .collect::<Vec<_>>()
                    .join(" Or: ")
            }
        }
    }
}
