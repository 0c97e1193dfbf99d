//! The order in which a report gives way. docs/sharing.md states it for users.

use crate::Detail;
use crate::order;

/// How much of a tab or of the timeline is kept.
#[derive(Clone, Copy)]
pub struct Grade {
    /// Of a table that is [`WIDE`]. A narrower one gets more.
    pub rows: u32,
    pub heatmap: (u32, u32),
    /// Of a flame graph or chart.
    pub frames: u32,
    pub bins: u32,
    pub tracks: u32,
    /// The characters of a name.
    pub letters: usize,
    /// Whether formulas, descriptions and breakdowns stay beside the figures. The plan sets it.
    pub explains: bool,
}

/// The columns of a wide table.
pub const WIDE: u32 = 12;

const fn grade(rows: u32, heatmap: (u32, u32), frames: u32, bins: u32, tracks: u32) -> Grade {
    Grade {
        rows,
        heatmap,
        frames,
        bins,
        tracks,
        letters: if rows > 20 { 1000 } else { 100 },
        explains: true,
    }
}

/// From a report file's down to the least that is still of use.
pub const GRADES: [Grade; 9] = [
    grade(1000, (256, 64), 8000, 1024, 256),
    grade(200, (64, 48), 1500, 512, 64),
    grade(80, (32, 32), 400, 256, 32),
    grade(40, (24, 24), 160, 128, 16),
    grade(20, (16, 16), 80, 64, 12),
    grade(10, (10, 12), 40, 64, 8),
    grade(7, (8, 10), 24, 32, 6),
    grade(5, (6, 8), 16, 32, 4),
    grade(3, (4, 6), 8, 16, 2),
];

impl Grade {
    pub fn detail(self) -> Detail {
        Detail {
            // A coarser answer would have merged the chosen call and the gaps with their neighbours.
            pixels: 1600,
            rows: 3 * self.rows,
            heatmap_rows: self.heatmap.0,
            heatmap_columns: self.heatmap.1,
            is_lazy: false,
        }
    }
}

/// The tabs that go last, the most needed first. `capture` has the diagnostics, and the host and command.
const MAIN_TABS: [&str; 7] = [
    "overview", "compare", "hot", "sve", "calls", "counters", "capture",
];
/// The tabs that a link holds only when it is made on them: raw data and reference.
const BULKY_TABS: [&str; 2] = ["records", "events"];
/// So many grades finer is the current tab than the others.
const LEAD: usize = 2;

/// What is kept of one tab.
#[derive(Clone, Copy, PartialEq)]
pub struct Cut {
    /// The index in [`GRADES`].
    pub grade: usize,
    /// The most tables and charts.
    pub panels: usize,
}

#[derive(Clone, PartialEq)]
pub struct Plan {
    /// For each of the capture's tabs; `None` leaves it out.
    pub tabs: Vec<Option<Cut>>,
    pub timeline: Option<usize>,
    /// The grade of further views: other groupings, the findings' evidence and annotated functions.
    pub further: Option<usize>,
    /// How many functions are annotated.
    pub functions: usize,
    /// See [`Grade::explains`].
    pub explains: bool,
}

struct Ladder {
    plan: Plan,
    plans: Vec<Plan>,
}

impl Ladder {
    fn step(&mut self, change: impl FnOnce(&mut Plan)) {
        change(&mut self.plan);
        if self.plans.last() != Some(&self.plan) {
            self.plans.push(self.plan.clone());
        }
    }

    fn cut(&mut self, tabs: &[usize], grade: usize, panels: usize) {
        for &tab in tabs {
            self.step(|plan| {
                if let Some(cut) = &mut plan.tabs[tab] {
                    (cut.grade, cut.panels) = (cut.grade.max(grade), cut.panels.min(panels));
                }
            });
        }
    }

    fn leave_out(&mut self, tabs: &[usize]) {
        for &tab in tabs {
            self.step(|plan| plan.tabs[tab] = None);
        }
    }
}

/// Plans from the largest to the smallest, each one step smaller than the one before.
pub fn ladder(tabs: &[&str], current: usize, is_file: bool) -> Vec<Plan> {
    const ALL: usize = usize::MAX;
    let first = usize::from(!is_file);
    let cut = |(at, tab): (usize, &&str)| {
        let is_kept = at == current || !BULKY_TABS.contains(tab) || is_file && *tab == "records";
        is_kept.then_some(Cut {
            grade: first,
            panels: ALL,
        })
    };
    let plan = Plan {
        tabs: tabs.iter().enumerate().map(cut).collect(),
        timeline: Some(first),
        further: Some(first + 1),
        functions: if is_file { 20 } else { 3 },
        explains: true,
    };
    let mut ladder = Ladder {
        plans: vec![plan.clone()],
        plan,
    };
    let rank = |&at: &usize| MAIN_TABS.iter().position(|&main| main == tabs[at]);
    let mut others: Vec<_> = (0..tabs.len()).filter(|&at| at != current).collect();
    order::sort_by_key(&mut others, |at| std::cmp::Reverse(rank(at).unwrap_or(ALL)));
    let (minor, main) = others.split_at(others.partition_point(|at| rank(at).is_none()));

    let capture: Vec<_> = main
        .iter()
        .copied()
        .filter(|&at| tabs[at] == "capture")
        .collect();

    let last = GRADES.len() - 1;
    for grade in first + 1..last {
        ladder.step(|plan| plan.further = Some(grade + 1).filter(|&grade| grade <= 4));
        match grade {
            4 => ladder.cut(minor, last - 2, 3),
            5 => ladder.leave_out(minor),
            _ => ladder.cut(minor, grade, ALL),
        }
        if grade == 5 {
            ladder.cut(&capture, grade, 0);
            ladder.step(|plan| plan.explains = false);
        }
        let panels = [4, 3, 2].get(grade.wrapping_sub(5));
        ladder.cut(main, grade, panels.map_or(ALL, |&most| most));
        ladder.step(|plan| plan.timeline = Some(grade));
        ladder.cut(&[current], grade.saturating_sub(LEAD), ALL);
    }
    ladder.cut(&[current], last - 2, ALL);
    ladder.cut(main, last, 2);
    ladder.cut(&[current], last - 1, ALL);
    ladder.cut(main, last, 1);
    ladder.step(|plan| plan.timeline = Some(last));
    ladder.cut(&[current], last, ALL);
    for panels in [6, 4, 3] {
        ladder.cut(&[current], last, panels);
    }
    ladder.leave_out(main);
    ladder.step(|plan| plan.timeline = None);
    for panels in [2, 1, 0] {
        ladder.cut(&[current], last, panels);
    }
    ladder.plans
}
