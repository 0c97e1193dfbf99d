use pmu::{Core, Midr};

fn midr(text: &str) -> Midr {
    text.parse().unwrap()
}

#[test]
fn spellings_of_a_midr() {
    for text in ["0x410fd493", "410FD493", " 0x00000000410fd493\n"] {
        assert_eq!(midr(text).to_string(), "0x410fd493");
        assert_eq!(midr(text).revision.unwrap().to_string(), "r0p3");
    }
    assert_eq!(
        midr("0x41d49"),
        Midr {
            implementer: 0x41,
            part: 0xd49,
            revision: None
        }
    );
    assert_eq!(midr("0x46001").to_string(), "0x46001");
    for text in [
        "",
        "0xd49",
        "1091556499",
        "0x410fd49",
        "GenuineIntel,6,85,4",
        "0x1410fd493",
    ] {
        assert!(text.parse::<Midr>().is_err(), "{text}");
    }
}

#[test]
fn the_revision_rule_at_its_edges() {
    let from = |text| -> Vec<_> {
        Core::candidates(pmu::cores(), midr(text))
            .iter()
            .map(|c| c.from.to_string())
            .collect()
    };
    assert_eq!(from("0x410fd490"), ["r0p0"]);
    assert_eq!(from("0x410fd492"), ["r0p0"]);
    assert_eq!(from("0x410fd493"), ["r0p3"]);
    assert_eq!(from("0x410fd49f"), ["r0p3"]);
    assert_eq!(from("0x411fd490"), ["r0p3"], "r1p0 is above r0p3");
    assert_eq!(from("0x41d49"), ["r0p0", "r0p3"]);
    assert!(from("0x410ffff0").is_empty());
    assert_eq!(Core::find(midr("0x410fd400")).unwrap().id, "neoverse-v1");
    assert_eq!(
        Core::find(midr("0x480fd400")).unwrap().id,
        "kirin-980",
        "parts repeat across implementers"
    );
}

#[test]
fn r0p0_is_believed_only_from_a_perf_that_keeps_it() {
    let known = |cpuid, version| {
        Midr::from_perf_header(cpuid, version)
            .unwrap()
            .revision
            .is_some()
    };
    for version in [
        None,
        Some(""),
        Some("5.15.168"),
        Some("6.5.13"),
        Some("4.18.0-513.el8"),
    ] {
        assert!(!known("0x00000000410fd490", version), "{version:?}");
        assert!(known("0x00000000410fd493", version));
    }
    for version in ["6.6", "6.12.g1234", "7.0-rc1", "auxscope 0.1.0"] {
        assert!(known("0x00000000410fd490", Some(version)), "{version}");
    }
    assert_eq!(Midr::from_perf_header("GenuineIntel,6,85,4", None), None);
}

#[test]
fn cpuinfo_old_and_new() {
    let identity = |part, revision| {
        format!(
            "CPU implementer\t: 0x41\r\nCPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {part}\nCPU revision\t: {revision}\n\n"
        )
    };
    let mixed = format!(
        "processor\t: 0\n{}processor\t: 4\n{}",
        identity("0xd05", 0),
        identity("0xd0b", 10)
    );
    assert_eq!(
        Midr::from_cpuinfo(&mixed),
        [(0, midr("0x411fd050")), (4, midr("0x411fd0ba"))]
    );
    let old = format!(
        "Processor : ARMv7 rev 10\nprocessor : 0\n\nprocessor : 1\n\n{}",
        identity("0xc09", 10)
    );
    assert_eq!(
        Midr::from_cpuinfo(&old),
        [(0, midr("0x411fc09a")), (1, midr("0x411fc09a"))]
    );
    assert_eq!(
        Midr::from_cpuinfo("CPU implementer : 0x41\nCPU part : 0xd49"),
        [(0, midr("0x41d49"))]
    );
    assert!(Midr::from_cpuinfo("processor : 0\nvendor_id : GenuineIntel").is_empty());
}

#[test]
fn pmu_names_hint_at_a_part() {
    let id = |name| Core::from_pmu_name(name).map(|core| core.id.as_str());
    assert_eq!(id("armv8_cortex_a53"), Some("cortex-a53"));
    assert_eq!(id("armv9_neoverse_n2_0"), Some("neoverse-n2"));
    assert_eq!(id("armv8_brcm_vulcan"), Some("vulcan"));
    assert_eq!(id("apple_avalanche_pmu"), Some("apple-m2-avalanche"));
    assert_eq!(id("armv8_pmuv3_0"), None);
    assert_eq!(id("cpu_core"), None);
}
