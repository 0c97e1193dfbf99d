//! How often the gate is wrong, by seeded simulation.

use views::runs::{Compared, Gate, Set};

use crate::support::{open, view};

/// Five runs in one dump, with normal noise of 2%.
fn set(rng: &mut synth::Rng, mean: f64) -> Set {
    let mut uniform = || (rng.below(1 << 30) as f64 + 0.5) / f64::from(1 << 30);
    let text = String::from_iter((0..5).map(|_| {
        let normal = (-2.0 * uniform().ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
        let count = (mean * (1.0 + 0.02 * normal)) as u64;
        format!(" Performance counter stats for './bench':\n\n {count} page-faults\n\n 1.000 seconds time elapsed\n\n")
    }));
    let runs = open(&[("stat.txt", text.as_bytes())]).digests(&view(""), "stat.txt", &[]);
    assert_eq!(runs.len(), 5);
    Set {
        name: String::new(),
        runs,
    }
}

#[test]
fn unchanged_pairs_seldom_fail_and_a_tenth_more_is_caught() {
    const SETS: usize = 60;
    let mut rng = synth::Rng(1);
    let [old, same, slower] =
        [1e6, 1e6, 1.1e6].map(|mean| Vec::from_iter((0..SETS).map(|_| set(&mut rng, mean))));
    let failed = |new: &[Set], gate: &str| {
        let gates: [Gate; 1] = [gate.parse().unwrap()];
        let pairs = old
            .iter()
            .flat_map(|old| new.iter().map(move |new| [old.clone(), new.clone()]));
        let failures = pairs.filter(|pair| !Compared::new(pair.clone(), &gates).unwrap().passed);
        100.0 * failures.count() as f64 / (SETS * SETS) as f64
    };
    // With a limit of 0, only the noise keeps a pair from failing.
    let (unchanged, caught) = (
        failed(&same, "page-faults=0"),
        failed(&slower, "page-faults=5"),
    );
    println!("{unchanged:.1}% of unchanged pairs fail, and {caught:.1}% of slower ones");
    assert!(unchanged < 5.0 && caught >= 95.0);
}
