//! Packets in words.

use crate::{FupRole, Packet};

impl Packet {
    /// The manual's names of the kinds of packet, by [`Self::kind`]. The last two stand for no packet.
    pub const NAMES: [&str; 33] = [
        "PAD",
        "PSB",
        "PSBEND",
        "TNT",
        "TIP",
        "TIP.PGE",
        "TIP.PGD",
        "FUP",
        "TSC",
        "TMA",
        "MTC",
        "CYC",
        "CBR",
        "PIP",
        "VMCS",
        "MODE.Exec",
        "MODE.TSX",
        "OVF",
        "TraceStop",
        "MNT",
        "PTW",
        "EXSTOP",
        "MWAIT",
        "PWRE",
        "PWRX",
        "BBP",
        "BIP",
        "BEP",
        "CFE",
        "EVD",
        "TRIG",
        "invalid",
        "lost",
    ];

    /// The index in [`Self::NAMES`].
    #[inline(always)]
    pub fn kind(self) -> usize {
        match self {
            Self::Pad => 0,
            Self::Psb => 1,
            Self::PsbEnd => 2,
            Self::Tnt { .. } => 3,
            Self::Tip(_) => 4,
            Self::TipPge(_) => 5,
            Self::TipPgd(_) => 6,
            Self::Fup(..) => 7,
            Self::Tsc(_) => 8,
            Self::Tma { .. } => 9,
            Self::Mtc(_) => 10,
            Self::Cyc(_) => 11,
            Self::Cbr(_) => 12,
            Self::Pip { .. } => 13,
            Self::Vmcs(_) => 14,
            Self::ModeExec(_) => 15,
            Self::ModeTsx { .. } => 16,
            Self::Ovf => 17,
            Self::TraceStop => 18,
            Self::Mnt(_) => 19,
            Self::Ptw { .. } => 20,
            Self::ExStop { .. } => 21,
            Self::Mwait { .. } => 22,
            Self::Pwre { .. } => 23,
            Self::Pwrx { .. } => 24,
            Self::Bbp { .. } => 25,
            Self::Bip { .. } => 26,
            Self::Bep { .. } => 27,
            Self::Cfe { .. } => 28,
            Self::Evd { .. } => 29,
            Self::Trig { .. } => 30,
            Self::Invalid => 31,
            Self::Lost => 32,
        }
    }

    /// The manual's name.
    pub fn name(self) -> &'static str {
        Self::NAMES[self.kind()]
    }

    /// What the packet says, without its name.
    pub fn payload(self) -> String {
        let address = || {
            self.address()
                .map_or("no address".to_owned(), |ip| format!("{ip:#x}"))
        };
        let c_state = |state: u8| (state + 1) % 16;
        let note = |applies: bool, text: &'static str| if applies { text } else { "" };
        match self {
            Self::Pad | Self::Psb | Self::PsbEnd | Self::Bep { .. } => String::new(),
            Self::Tnt { bits, count } => (0..count)
                .rev()
                .map(|bit| if bits >> bit & 1 == 1 { 'T' } else { 'N' })
                .collect(),
            Self::Tip(_) | Self::TipPge(_) | Self::TipPgd(_) => address(),
            Self::Fup(_, role) => {
                address()
                    + match role {
                        FupRole::Interrupt => ", interrupted",
                        FupRole::Abort => ", aborted",
                        FupRole::Stale => ", although tracing is off",
                        FupRole::Status | FupRole::Event => "",
                    }
            }
            Self::Tsc(ticks) => ticks.to_string(),
            Self::Tma { ctc, fast_counter } => format!("CTC {ctc:#x}, fast counter {fast_counter}"),
            Self::Mtc(ctc) => format!("{ctc:#04x}"),
            Self::Cyc(cycles) => format!("{cycles} cycles"),
            Self::Cbr(ratio) => format!("ratio {ratio}, about {} MHz", u32::from(ratio) * 100),
            Self::Pip { cr3, guest } => format!("CR3 {cr3:#x}{}", note(guest, ", in a guest")),
            Self::Vmcs(value) | Self::Mnt(value) => format!("{value:#x}"),
            Self::ModeExec(width) => format!("{width}-bit code"),
            Self::ModeTsx { aborted: true, .. } => "transaction aborted".to_owned(),
            Self::ModeTsx { inside: true, .. } => "in a transaction".to_owned(),
            Self::ModeTsx { .. } => "in no transaction".to_owned(),
            Self::Ovf => "the processor dropped packets".to_owned(),
            Self::TraceStop => "a stop range was entered".to_owned(),
            Self::Ptw { value, .. } => format!("{value:#x} ({value})"),
            Self::ExStop { .. } => "execution stopped".to_owned(),
            Self::Mwait { hints, extensions } => {
                format!("hints {hints:#x}, extensions {extensions:#x}")
            }
            Self::Pwre {
                state,
                sub_state,
                hardware,
            } => {
                format!(
                    "entering C{}.{sub_state}{}",
                    c_state(state),
                    note(hardware, ", by hardware")
                )
            }
            Self::Pwrx {
                last,
                deepest,
                wake,
            } => format!(
                "leaving C{}, deepest C{}{}{}{}",
                c_state(last),
                c_state(deepest),
                note(wake & 1 != 0, ", woken by an interrupt"),
                note(wake & 4 != 0, ", woken by a store"),
                note(wake & 8 != 0, ", woken by hardware"),
            ),
            Self::Bbp { kind, item_bytes } => format!("type {kind}, {item_bytes}-byte items"),
            Self::Bip { id, value } => format!("item {id}: {value:#x}"),
            Self::Cfe { kind, vector, .. } => {
                let names = [
                    "",
                    "interrupt",
                    "IRET",
                    "SMI",
                    "RSM",
                    "SIPI",
                    "INIT",
                    "VM entry",
                    "VM exit",
                    "VM exit by interrupt",
                    "shutdown",
                    "",
                    "user interrupt",
                    "UIRET",
                    "software interrupt",
                    "syscall",
                ];
                let name = names.get(usize::from(kind)).filter(|name| !name.is_empty());
                format!(
                    "{}, vector {vector}",
                    name.map_or(format!("type {kind}"), |&name| name.to_owned())
                )
            }
            Self::Evd { kind: 0, value } => format!("page fault at {value:#x}"),
            Self::Evd { kind, value } => format!("type {kind}: {value:#x}"),
            Self::Trig { triggers, .. } => format!("triggers {triggers:#010b}"),
            Self::Invalid => "bytes that are no packet, skipped to the next PSB".to_owned(),
            Self::Lost => "the recording lacks trace here".to_owned(),
        }
    }
}
