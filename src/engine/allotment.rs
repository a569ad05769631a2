//! Decides which cards a process may use. Schedulers such as Slurm allot cards through environment
//! variables, which each vendor's runtime obeys but Vulkan ignores.

// The PCI ids of the vendors.
pub const NVIDIA: u32 = 0x10de;
const AMD: u32 = 0x1002;
const INTEL: u32 = 0x8086;

/// A hardware GPU, with the marks by which a scheduler may name it.
#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    /// The PCI id of its vendor.
    pub vendor: u32,
    /// Its place on the PCI bus, such as `0000:c1:00.0`. This is empty if its driver does not say.
    pub pci_address: String,
    /// Its UUID in lower-case hexadecimal digits with no dashes, if its driver says.
    pub uuid: Option<String>,
}

impl Card {
    /// The variable that lists the cards which this one's vendor lets a process use.
    fn variable(&self) -> Option<&'static str> {
        match self.vendor {
            NVIDIA => Some("CUDA_VISIBLE_DEVICES"),
            AMD => Some("ROCR_VISIBLE_DEVICES"),
            INTEL => Some("ZE_AFFINITY_MASK"),
            _ => None,
        }
    }

    /// Whether its UUID starts with `prefix`, which may have dashes and capitals. An empty prefix
    /// names no card.
    fn has_uuid_prefix(&self, prefix: &str) -> bool {
        let digits = prefix.replace('-', "").to_lowercase();
        !prefix.is_empty() && self.uuid.as_deref().unwrap_or("").starts_with(&digits)
    }
}

/// Whether this process may use `cards[index]`. `environment` gives the value of a variable.
///
/// The vendor's variable is a list with commas. Each entry is a card's number, or `GPU-` and the
/// start of its UUID.
pub fn is_allotted(
    cards: &[Card],
    index: usize,
    environment: &dyn Fn(&str) -> Option<String>,
) -> bool {
    let card = &cards[index];
    let Some(list) = card.variable().and_then(environment) else {
        // Slurm sets the variable in any job that has a GPU. Outside a job, every card is free.
        return environment("SLURM_JOB_ID").is_none();
    };

    let number = card_number(cards, index);
    list.split(',')
        .map(str::trim)
        .any(|entry| match entry.strip_prefix("GPU-") {
            Some(prefix) => card.has_uuid_prefix(prefix),
            None => entry.parse() == Ok(number),
        })
}

/// The number by which a list names `cards[index]`.
///
/// Numbers count a vendor's cards in PCI order, as Slurm and `nvidia-smi` do. In a control group
/// they count only those that it admits, which are also the only ones that a driver can open.
fn card_number(cards: &[Card], index: usize) -> usize {
    // Cards with no address keep the order in which they are listed.
    let sort_key = |index: usize| (&cards[index].pci_address, index);
    (0..cards.len())
        .filter(|&other| cards[other].vendor == cards[index].vendor)
        .filter(|&other| sort_key(other) < sort_key(index))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(vendor: u32, pci_address: &str, uuid: &str) -> Card {
        Card {
            vendor,
            pci_address: pci_address.into(),
            uuid: Some(uuid.into()),
        }
    }

    /// The indexes of the cards that these variables allot, on a machine with one AMD card and
    /// three NVIDIA cards that Vulkan lists out of PCI order.
    fn allotted(variables: &[(&str, &str)]) -> Vec<usize> {
        let cards = [
            card(NVIDIA, "0000:c1:00.0", "aaaa0000"),
            card(AMD, "0000:02:00.0", "bbbb0000"),
            card(NVIDIA, "0000:01:00.0", "cccc0000"),
            card(NVIDIA, "0000:41:00.0", "cccc1111"),
        ];
        let environment = |wanted: &str| {
            let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
            Some(value.to_string())
        };
        (0..cards.len())
            .filter(|&index| is_allotted(&cards, index, &environment))
            .collect()
    }

    #[test]
    fn numbers_count_one_vendors_cards_in_pci_order() {
        assert_eq!(allotted(&[]), [0, 1, 2, 3]);
        assert_eq!(allotted(&[("CUDA_VISIBLE_DEVICES", "0")]), [1, 2]);
        assert_eq!(
            allotted(&[
                ("CUDA_VISIBLE_DEVICES", "2, 1"),
                ("ROCR_VISIBLE_DEVICES", "")
            ]),
            [0, 3]
        );
    }

    #[test]
    fn a_job_has_only_what_slurm_gave_it() {
        let in_job = |list| allotted(&[("SLURM_JOB_ID", "7"), ("CUDA_VISIBLE_DEVICES", list)]);
        assert_eq!(in_job("1"), [3]);
        assert_eq!(in_job("GPU-CCCC-1"), [3]);
        assert_eq!(in_job("GPU-aaaa-0000"), [0]);

        for names_no_card in ["", "-1", "3", "NoDevFiles", "GPU-", "MIG-aaaa-0000"] {
            assert!(in_job(names_no_card).is_empty(), "{names_no_card}");
        }
        assert!(allotted(&[("SLURM_JOB_ID", "7")]).is_empty());
    }
}
