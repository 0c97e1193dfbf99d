//! From what a person types or pastes to a core.

use crate::{Core, Midr, MidrError, Revision, data};

/// Why text names no single core.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdentifyError {
    /// A machine with several kinds of core.
    #[error("{name} has several kinds of core; name the one that was counted: {}", cores.join(" or "))]
    Mixed {
        /// The product, or `this machine`.
        name: String,
        /// Names that are understood.
        cores: Vec<String>,
    },
    /// A name that products with different cores share.
    #[error("{name} is ambiguous; name the model, or its core: {}", cores.join(" or "))]
    Ambiguous {
        /// The product.
        name: String,
        /// Names that are understood.
        cores: Vec<String>,
    },
    /// A register value or a revision is malformed.
    #[error(transparent)]
    Midr(#[from] MidrError),
    /// The start of the text.
    #[error(
        "`{0}` is not a known Arm core or product: give a name such as Neoverse N2 r0p3 or Graviton3, a MIDR such as 0x410fd493, or the text of lscpu or /proc/cpuinfo"
    )]
    Unknown(String),
}

/// Words before a name that say nothing more.
const VENDORS: [&str; 14] = [
    "arm",
    "aws",
    "amazon",
    "nvidia",
    "ampere",
    "google",
    "microsoft",
    "azure",
    "alibaba",
    "huawei",
    "hisilicon",
    "nxp",
    "freescale",
    "rockchip",
];

pub(crate) fn identify(cores: &[Core], text: &str) -> Result<Midr, IdentifyError> {
    let mut kinds: Vec<_> = (Midr::from_cpuinfo(text).into_iter())
        .map(|(_, midr)| midr)
        .collect();
    if kinds.is_empty() {
        kinds = from_lscpu(cores, text)?;
    }
    kinds.sort_unstable();
    kinds.dedup();
    match kinds[..] {
        [] => match text.parse() {
            Err(_) if !text.trim().starts_with("0x") => from_name(cores, text),
            parsed => Ok(parsed?),
        },
        [midr] => Ok(midr),
        _ => Err(IdentifyError::Mixed {
            name: "this machine".into(),
            cores: kinds.iter().map(|midr| title(cores, *midr)).collect(),
        }),
    }
}

fn title(cores: &[Core], midr: Midr) -> String {
    match (Core::candidates(cores, midr).first(), midr.revision) {
        (Some(core), Some(revision)) => format!("{} {revision}", core.name),
        (Some(core), None) => core.name.clone(),
        (None, _) => midr.to_string(),
    }
}

/// lscpu gives each kind of core a `Model name` and, for Arm's own designs, an `rNpM` as `Stepping`.
fn from_lscpu(cores: &[Core], text: &str) -> Result<Vec<Midr>, IdentifyError> {
    /// More than any machine has.
    const MOST_KINDS: usize = 16;
    let mut kinds: Vec<Midr> = Vec::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
        match (key.trim(), kinds.last_mut()) {
            ("Model name", _) => kinds.push(from_name(cores, value)?),
            ("Stepping", Some(last)) => last.revision = value.trim().parse().ok().or(last.revision),
            _ => {}
        }
        if kinds.len() > MOST_KINDS {
            break;
        }
    }
    Ok(kinds)
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn is_revision(word: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    (word.strip_prefix('r').and_then(|rest| rest.split_once('p')))
        .is_some_and(|(variant, revision)| is_number(variant) && is_number(revision))
}

fn from_name(cores: &[Core], text: &str) -> Result<Midr, IdentifyError> {
    let mut all = words(text);
    let typed = all.pop_if(|word| is_revision(word));
    let revision: Option<Revision> = typed.map(|word| word.parse()).transpose()?;
    let mut rest = &all[..];
    loop {
        let name = rest.concat();
        let found = core(cores, &name).map(Ok).or_else(|| product(cores, &name));
        if let Some(midr) = found.transpose()? {
            let revision = revision.or(midr.revision);
            return Ok(Midr { revision, ..midr });
        }
        match rest {
            [vendor, after @ ..] if VENDORS.contains(&vendor.as_str()) && all.len() < 16 => {
                rest = after
            }
            _ => {
                let line = text.trim().lines().next().unwrap_or("");
                let shown = line.chars().filter(|c| !c.is_control()).take(60);
                return Err(IdentifyError::Unknown(shown.collect()));
            }
        }
    }
}

fn core(cores: &[Core], name: &str) -> Option<Midr> {
    let is = |text: &str| words(text).concat() == name;
    let is_short = |core: &&Core| {
        let families = ["cortex-", "neoverse-"].iter();
        (families.filter_map(|family| core.id.strip_prefix(family))).any(is)
    };
    let exact = cores.iter().find(|core| is(&core.id) || is(&core.name));
    exact
        .or_else(|| cores.iter().find(is_short))
        .map(Core::midr)
}

fn product(cores: &[Core], name: &str) -> Option<Result<Midr, IdentifyError>> {
    let fits = |spelling: &str| match spelling.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == spelling,
    };
    let cells = data::lines(data::text!("products.tsv"))
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .find(|cells| cells[1].split(' ').any(fits))?;
    let own: Vec<_> = (cells[2].split(['+', '/']))
        .filter_map(|id| cores.iter().find(|core| core.id == id))
        .collect();
    let (name, names) = (cells[0].into(), own.iter().map(|core| core.name.clone()));
    let cores = names.collect();
    Some(match own[..] {
        [core] => Ok(Midr {
            revision: cells.get(3).and_then(|revision| revision.parse().ok()),
            ..core.midr()
        }),
        _ if cells[2].contains('+') => Err(IdentifyError::Mixed { name, cores }),
        _ => Err(IdentifyError::Ambiguous { name, cores }),
    })
}
