//! What single-stepping cannot produce: interrupts, transactions, filters and errata.

use pt::{Code, Function, Gap, GapCount, Machine, Pace, Pass, Place, Role, Trace, Turn, Window};

use super::*;

/// Functions of 16 bytes each from address 0, and no code after them.
///
/// ```text
///  0: nop; nop; jz 0; call 10; jmp *%rax
/// 10: nop; ret
/// 20: nop; iretq
/// 30: xbegin 3b; nop; nop; xend; jmp *%rax
/// 40: jmp 40
/// 50: syscall; jmp 0
/// 60: call 70
/// 70: mov %r8, %rsp; jmp *%rdx
/// 80: nop; vmresume
/// 90: mov %r16, %r17; jmpabs 9
/// a0: nop; call b0; jmp *%rax
/// b0: nop; jmp *%rax, outside the address filter
/// ```
const FUNCTIONS: [&str; 12] = [
    "90 90 74 fc e8 07 00 00 00 ff e0",
    "90 c3",
    "90 48 cf",
    "c7 f8 05 00 00 00 90 90 0f 01 d5 ff e0",
    "eb fe",
    "0f 05 eb ac",
    "e8 0b 00 00 00",
    "4c 89 c4 ff e2",
    "90 0f 01 c3",
    "d5 58 89 c1 d5 00 a1 09 00 00 00 00 00 00 00",
    "90 e8 0a 00 00 00 ff e0",
    "90 ff e0",
];

struct Toy(Vec<u8>);

impl Machine for Toy {
    fn time(&self, ticks: u64) -> u64 {
        ticks
    }

    fn timer(&self) -> Box<pt::Timer> {
        Box::new(|_| {})
    }

    fn turn(&mut self, _: usize, _: u64, _: bool) -> Turn {
        Turn {
            until: u64::MAX,
            ..Turn::default()
        }
    }

    fn locate(&mut self, _: u32, _: u64, _: u64) -> Place {
        Place {
            image: 0,
            bias: 0,
            valid: 0..=u64::MAX,
        }
    }

    fn leaves_filter(&mut self, _: u32, from: u64, to: u64, _: u64) -> bool {
        from < 0xb0 && to >= 0xb0
    }

    fn code(&mut self, _: u32, address: u64) -> Option<&[u8]> {
        self.0
            .get(address as usize..)
            .filter(|code| !code.is_empty())
    }

    fn function(&mut self, _: u32, address: u64) -> Function {
        let role = if address.is_multiple_of(16) {
            Role::Entry
        } else {
            Role::Inside
        };
        Function {
            id: Gap::COUNT + address.min(0xc0) as u32 / 16,
            role,
            end: (address | 15) + 1,
        }
    }
}

/// Each block that ran as `ADDRESS*INSTRUCTIONS`, after a `>` for each call that it lies under.
fn follow(text: &str) -> (String, GapCount) {
    let padded = |text: &str| bytes(text).into_iter().chain([0xcc; 16]).take(16);
    let (machine, code) = (
        &mut Toy(FUNCTIONS.into_iter().flat_map(padded).collect()),
        &mut Code::default(),
    );
    let streams = &[Stream::of(&bytes(&format!("PSB PSBEND 99 01 {text}"))).unwrap()];
    let (mut pass, trace) = (
        Pass::whole(streams, Settings::default(), Pace::Instructions),
        &mut Trace {
            streams,
            code,
            machine,
        },
    );
    assert!(pass.advance(trace, u64::MAX));
    let index = pass.finish_whole(trace).0;
    let mut pass = Pass::profile(
        &index,
        Window {
            time: 0..u64::MAX,
            contexts: None,
            split: None,
            blocks: true,
        },
    );
    assert!(pass.advance(trace, u64::MAX));
    let visits = pass.finish_profile(&index).visits;
    let word = |visit: &pt::Visit| {
        format!(
            "{}{:x}*{}",
            ">".repeat(visit.depth.max(1) as usize - 1),
            visit.address,
            code.blocks()[visit.block as usize].instructions
        )
    };
    (
        visits.iter().map(word).collect::<Vec<_>>().join(" "),
        index.gaps,
    )
}

#[track_caller]
fn check(text: &str, blocks: &str) {
    let (found, gaps) = follow(text);
    assert_eq!((&*found, gaps.mismatches), (blocks, 0));
}

#[test]
fn returns_may_be_compressed_and_tips_deferred() {
    check("PGE:0 TNT:TNT PGD", "0*3 0*3 4*1 >10*2 9*1");
    check("PGE:0 TNT:N TIP:9 PGD", "0*3 4*1 >10*2 9*1");
    check(
        "PGE:0 TNT:NTNT TIP:0 PGD",
        "0*3 4*1 >10*2 9*1 0*3 4*1 >10*2 9*1",
    );
}

#[test]
fn an_interrupt_cuts_a_block_and_stands_on_the_stack() {
    check(
        "PGE:0 FUP:1 TIP:20 TIP:1 TNT:NT PGD",
        "0*1 >20*2 1*2 4*1 >10*2 9*1",
    );
    check(
        "PGE:0 TNT:N FUP:11 PGD PGE:11 TNT:T PGD",
        "0*3 4*1 >10*1 >11*1 9*1",
    );
    check("PGE:50 TIP:20 TIP:52 FUP:0 PGD", "50*1 >20*2 52*1");
    check("PGE:0 FUP:0 PGD", "");
}

#[test]
fn a_longjmp_out_of_every_known_frame_ends_them() {
    check("PGE:60 TIP:9 PGD", "60*1 >70*2 9*1");
}

#[test]
fn transactions_commit_or_abort() {
    check("PGE:30 99 21 FUP:30 99 20 FUP:38 PGD", "30*5");
    check("PGE:30 99 21 FUP:30 99 22 FUP:37 TIP:3b PGD", "30*2 3b*1");
    // BDM64: the branch before the abort has the wrong target.
    check("PGE:3b TIP:9 99 22 FUP:37 TIP:3b FUP:3b PGD", "3b*1");
}

#[test]
fn an_events_fup_is_no_interrupt() {
    check(
        "PGE:0 02 92 01 00 00 00 FUP:1 TNT:N TIP:9 PGD",
        "0*3 4*1 >10*2 9*1",
    );
    check(
        "PGE:0 02 13 81 0e FUP:1 TIP:20 02 13 82 00 FUP:21 TIP:1 FUP:2 PGD",
        "0*1 >20*2 1*1",
    );
}

#[test]
fn a_direct_call_may_leave_a_filter() {
    check("PGE:0 TNT:N PGD:10 PGE:9 PGD", "0*3 4*1 9*1");
}

#[test]
fn skl014_leaves_a_filter_without_a_target() {
    check("PGE:a0 PGD PGE:a6 PGD", "a0*2 a6*1");
    check("PGE:0 TNT:N PGD", "0*3 4*1 >10*2");
}

#[test]
fn skd022_runs_the_vm_entry_at_its_fup() {
    check("PGE:80 FUP:81 PGD", "80*1 81*1");
    check("PGE:80 FUP:80 PGD", "");
    check("PGE:80 FUP:81 TIP:20 PGD", "80*1 >20*2");
}

#[test]
fn jmpabs_takes_a_tip() {
    check("PGE:90 TIP:9 PGD", "90*2 9*1");
}

#[test]
fn a_psb_counts_nothing_twice_and_bdm70_nothing_at_all() {
    check(
        "PGE:0 TNT:N PSB 99 01 FUP:11 PSBEND TIP:9 PGD",
        "0*3 4*1 >10*1 >11*1 9*1",
    );
    check("PSB 99 01 FUP:0 PSBEND PGE:9 PGD", "9*1");
}

#[test]
fn flow_resumes_at_the_next_address() {
    check("PGE:0 TNT:T OVF FUP:9 PGD", "0*3 9*1");
    // SKD010: no FUP follows the overflow. APL11: tracing is off after it.
    check("PGE:0 TNT:T OVF TNT:TT TIP:9 PGD", "0*3 9*1");
    check("PGE:0 TNT:T OVF PGD PGE:9 PGD", "0*3 9*1");
    let (blocks, gaps) = follow("PGE:9 TIP:1000 TNT:TTN TIP:9 PGD");
    assert_eq!((&*blocks, gaps.missing_code), ("9*1 1000*0 9*1", 1));
}

#[test]
fn disagreement_is_counted_and_never_loops() {
    for text in [
        "PGE:40 TNT:T",
        "PGE:10 TNT:N",
        "PGE:0 TIP:9",
        "PGE:9 PGD TNT:T",
        "PGE:0 FUP:30 PGD",
    ] {
        assert_eq!(follow(text).1.mismatches, 1, "{text}");
    }
    assert_eq!(follow("PGE:10 TNT:T").1.unknown_returns, 1);
}
