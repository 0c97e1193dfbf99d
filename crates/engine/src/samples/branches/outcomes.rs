//! How often some branches in SPE's records were taken.

use spe::{Class, Field};

use crate::measure::is_taken;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, adding_ops};
use crate::samples::selected::Samples;

/// For each of some instructions: the times that it was taken, and not.
pub fn outcomes(
    samples: &Samples,
    instructions: &[usize],
) -> impl Aggregate<Output = Keyed<usize, [u64; 2]>> {
    let (ops, of_site) = (&samples.profile.ops, &samples.code.of_site[..]);
    let mut is_wanted = vec![false; samples.code.instructions.len()];
    instructions.iter().for_each(|&id| is_wanted[id] = true);
    let has_outcome = ops
        .iter()
        .map(|op| op.is(Class::Branch) && op.fields.has(Field::Events));
    adding_ops(has_outcome.collect(), move |all: &mut Keyed<_, _>, rows| {
        for row in rows.iter() {
            let (id, taken) = (of_site[row.site()] as usize, is_taken(&ops[row.op()]));
            if is_wanted[id] {
                all.add(id, [taken, !taken].map(u64::from));
            }
        }
    })
}
