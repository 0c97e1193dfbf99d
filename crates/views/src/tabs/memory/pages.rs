//! Where huge pages would help.

use engine::measure::TLB_WALK;
use engine::samples::memory::{self, Gain, HUGE_PAGE, PageRegion, TLB_ENTRIES};
use engine::{Count, Samples};
use report::{Body, Cell, FEW_SAMPLES, Panel, TableBuilder, Tone, format};

use crate::addresses::{link, process_key};
use crate::hues;
use crate::params::Params;

pub const TITLE: &str = "Pages";

fn verdict(region: &PageRegion, gain: Gain) -> Cell {
    let fewer = format!(
        "{} would take the place of at least {}",
        format::counted(region.huge_pages, "huge page"),
        format::counted(region.pages, "page"),
    );
    let (text, tone, tip) = match gain {
        Gain::Helps => ("would help", Tone::Warning, format!("{fewer}, unless transparent huge pages back it already")),
        Gain::Shortens => (
            "would shorten walks",
            Tone::Warning,
            format!("{fewer}. A TLB holds about {}, so walks would remain, each a level shorter. Pages of 1 GiB would do more", format::count(TLB_ENTRIES)),
        ),
        Gain::Sparse => ("would not help", Tone::Plain, format!("{fewer}. Pack the data closer first")),
        Gain::AlreadyHuge => (
            "already in use",
            Tone::Faint,
            "Its mapping is of hugetlbfs, or its physical addresses have the same offsets in a huge page".to_owned(),
        ),
        Gain::FewWalks => ("little to gain", Tone::Faint, "Few of its loads walk the page tables, or the walks are short".to_owned()),
    };
    Cell::from(text).noted(tone, tip)
}

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let (pages, all) = (memory::pages(samples).await, samples.sums().await.all);
    let rows = &pages.regions;
    if rows.is_empty() {
        let text = format!("No region of a process has {FEW_SAMPLES} sampled accesses.");
        return Panel::new("pages", TITLE, Body::Text(text));
    }
    let (counts, is_timed) = (
        |row: usize| &rows[row].counts,
        rows.iter().any(|it| it.counts.timed_walks > 0),
    );
    let builder = TableBuilder::new(rows.len())
        .code("Region", |row| {
            let (first, last) = (format::address(rows[row].first), format::address(rows[row].last));
            Cell::Ranked(rows[row].first, format!("{first}–{last}"))
        })
        .text("Process", |row| process_key(samples, rows[row].process))
        .only_if(process_key(samples, rows[0].process).is_some())
        .text("Mapping", |row| rows[row].module.map(|it| samples.code.module_name(it)))
        .only_if(rows.iter().any(|it| it.module.is_some()))
        .text("Huge pages", |row| verdict(&rows[row], rows[row].gain(all.cycles(), all[Count::Loads])))
        .number("Accesses", "", |row| counts(row).accesses)
        .number("Pages", "", |row| rows[row].pages)
        .help("Those with a sample. The program may touch more")
        .number("As huge", "", |row| rows[row].huge_pages)
        .help("How many huge pages would hold them")
        .number("Walks", "", |row| counts(row).walks)
        .sorted()
        .number("TLB walk", "", |row| Cell::Share(counts(row).walks, counts(row).loads))
        .help("Share of its sampled loads")
        .shaded(hues::of_rate(&TLB_WALK))
        .number("Mean walk", "cycles", |row| Cell::Mean(counts(row).walk_cycles, counts(row).timed_walks))
        .only_if(is_timed)
        .number("Latency", "", |row| Cell::Portion(counts(row).walk_cycles, all.cycles()))
        .help("The walks' share of the sampled latency, and so the most that huge pages can take off it. It is not time")
        .only_if(is_timed)
        .link(|row| link(samples, rows[row].process, &[(rows[row].first, rows[row].last)]));
    let mut note = format!(
        "Pages are taken to have {}, and huge ones {}. The kernel's memory is left out.",
        format::bytes(pages.page_size),
        format::bytes(HUGE_PAGE),
    );
    if pages.left_out > 0 {
        note += &format!(
            " So are {} in further regions; filter to see them.",
            format::counted(pages.left_out, "sample")
        );
    }
    Panel::new("pages", TITLE, params.table("pages", &builder)).note(note)
}
