//! Which cards a process may use. Schedulers say so in variables that Vulkan ignores.

/// Each vendor's PCI id, with the variable that its own runtime obeys.
const VARIABLES: [(u32, &str); 3] = [
    (0x10de, "CUDA_VISIBLE_DEVICES"),
    (0x1002, "ROCR_VISIBLE_DEVICES"),
    (0x8086, "ZE_AFFINITY_MASK"),
];

/// A hardware GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub vendor: u32,
    /// Empty if its driver does not say.
    pub pci_address: String,
    /// In hexadecimal digits alone.
    pub uuid: String,
}

/// Whether `cards[at]` is one that `variable`, which reads the environment, leaves to this process.
///
/// Numbers count a vendor's cards in PCI order, as Slurm and `nvidia-smi` do. In a control group they
/// count only those that it admits, which are also the only ones that a driver can open.
pub fn is_allotted(cards: &[Card], at: usize, variable: &dyn Fn(&str) -> Option<String>) -> bool {
    let card = &cards[at];
    let own = VARIABLES.iter().find(|(vendor, _)| *vendor == card.vendor);
    let Some(list) = own.and_then(|(_, name)| variable(name)) else {
        // Slurm sets the variable in any job that has a GPU.
        return variable("SLURM_JOB_ID").is_none();
    };
    let comes_before = |&(index, other): &(usize, &Card)| {
        other.vendor == card.vendor && (&other.pci_address, index) < (&card.pci_address, at)
    };
    let number = cards.iter().enumerate().filter(comes_before).count();
    list.split(',')
        .map(str::trim)
        .any(|entry| match entry.strip_prefix("GPU-") {
            Some(uuid) => {
                !uuid.is_empty() && card.uuid.starts_with(&uuid.replace('-', "").to_lowercase())
            }
            None => entry.parse() == Ok(number),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of three NVIDIA cards, which Vulkan lists out of PCI order, and one AMD card.
    fn allotted(environment: &[(&str, &str)]) -> Vec<usize> {
        let cards = [
            (0x10de, "0000:c1:00.0", "aaaa0000"),
            (0x1002, "0000:02:00.0", "bbbb0000"),
            (0x10de, "0000:01:00.0", "cccc0000"),
            (0x10de, "0000:41:00.0", "cccc1111"),
        ]
        .map(|(vendor, address, uuid)| Card {
            vendor,
            pci_address: address.into(),
            uuid: uuid.into(),
        });
        let variable = |wanted: &str| {
            environment
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, value)| value.to_string())
        };
        (0..cards.len())
            .filter(|&at| is_allotted(&cards, at, &variable))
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
        assert_eq!(
            [in_job("1"), in_job("GPU-CCCC-1"), in_job("GPU-aaaa-0000")],
            [[3], [3], [0]]
        );
        for nothing in ["", "-1", "3", "NoDevFiles", "GPU-", "MIG-aaaa-0000"] {
            assert!(in_job(nothing).is_empty(), "{nothing}");
        }
        assert!(allotted(&[("SLURM_JOB_ID", "7")]).is_empty());
    }
}
