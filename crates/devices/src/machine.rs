//! The GPUs that `exec` shows to a program, as the kernel driver would number and describe them.

use wavesmith_isa::Target;
use wavesmith_runtime::Chip;

pub const MOST_GPUS: u32 = 64;

/// One of the machine's GPUs, counted from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu(pub u32);

impl Gpu {
    /// Its place in the driver's topology, where the host is node 0.
    pub fn node(self) -> u32 {
        self.0 + 1
    }

    /// Its PCI bus, device and function. Each GPU has a bus to itself.
    pub fn pci_location(self) -> u32 {
        self.node() << 8
    }

    pub fn driver_id(self) -> u32 {
        0x1000 + self.0
    }

    fn unique_id(self) -> u64 {
        u64::from_be_bytes(*b"Waves\0\0\0") + u64::from(self.node())
    }

    pub fn uuid(self) -> String {
        format!("GPU-{:016x}", self.unique_id())
    }

    /// Those of `count` GPUs that a value of `ROCR_VISIBLE_DEVICES` lists, by number or by the start
    /// of a UUID. As in AMD's runtime, the list ends at an entry that is wrong or comes twice.
    pub fn visible(count: u32, list: Option<&str>) -> Vec<Self> {
        let all = (0..count).map(Self);
        let Some(list) = list else {
            return all.collect();
        };
        let mut visible = Vec::new();
        for entry in list.split(',').map(|entry| entry.trim().to_uppercase()) {
            let is_named = |gpu: &Self| match entry.starts_with("GPU-") {
                true => gpu.uuid().to_uppercase().starts_with(&entry),
                false => entry.parse() == Ok(gpu.0),
            };
            match all.clone().filter(is_named).collect::<Vec<_>>()[..] {
                [gpu] if !visible.contains(&gpu) => visible.push(gpu),
                _ => break,
            }
        }
        visible
    }
}

/// A file that the kernel driver would have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DriverFile {
    Text(String),
    Link(String),
    /// An empty one.
    Folder,
}

/// The paths under which [`driver_files`] lie.
pub const DRIVER_PATHS: [&str; 6] = [
    "/dev/kfd",
    "/proc/modules",
    "/sys/class/drm",
    "/sys/class/kfd",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
];

fn properties(pairs: &[(&str, u64)]) -> DriverFile {
    let lines = pairs
        .iter()
        .map(|(name, value)| format!("{name} {value}\n"));
    DriverFile::Text(lines.collect())
}

fn line(value: impl std::fmt::Display) -> DriverFile {
    DriverFile::Text(format!("{value}\n"))
}

/// The kernel's real modules, with AMD's among them. NVIDIA's driver looks for its own there.
fn modules() -> DriverFile {
    let real = std::fs::read_to_string("/proc/modules").unwrap_or_default();
    let names = real.lines().filter_map(|line| line.split(' ').next());
    let names = names.filter(|&name| name != "amdgpu").chain(["amdgpu"]);
    DriverFile::Text(
        names
            .map(|name| format!("{name} 0 0 - Live 0x0\n"))
            .collect(),
    )
}

/// What `rocminfo`, `amdgpu-arch`, the SMI libraries and their like read, by path from the root.
pub fn driver_files(target: Target, gpus: u32, memory_bytes: u64) -> Vec<(String, DriverFile)> {
    const TOPOLOGY: &str = "sys/devices/virtual/kfd/kfd/topology";
    const AMD: u64 = 0x1002;
    const PCI_EXPRESS: u64 = 2;
    let link = |from: u32, to: u32| {
        let ends = [("node_from", from.into()), ("node_to", to.into())];
        let rest = [("type", PCI_EXPRESS), ("weight", 20), ("flags", 1)];
        let speeds = [("min_bandwidth", 0), ("max_bandwidth", 0)];
        properties(&[&ends[..], &rest, &speeds].concat())
    };
    let mut files = vec![
        // Tools open it only to see that they may.
        ("dev/kfd".into(), DriverFile::Link("/dev/null".into())),
        (
            "sys/class/kfd/kfd".into(),
            DriverFile::Link("../../devices/virtual/kfd/kfd".into()),
        ),
        ("proc/modules".into(), modules()),
        ("sys/module/amdgpu/initstate".into(), line("live")),
        ("sys/module/amdgpu/refcnt".into(), line(0)),
        ("sys/module/amdgpu/holders".into(), DriverFile::Folder),
        (format!("{TOPOLOGY}/generation_id"), line(1)),
        (format!("{TOPOLOGY}/nodes/0/gpu_id"), line(0)),
        (format!("{TOPOLOGY}/nodes/0/name"), line("")),
        (
            format!("{TOPOLOGY}/nodes/0/properties"),
            properties(&[
                ("cpu_cores_count", 1),
                ("simd_count", 0),
                ("io_links_count", gpus.into()),
                ("gfx_target_version", 0),
                ("vendor_id", 0),
                ("location_id", 0),
                ("domain", 0),
                ("drm_render_minor", 0),
                ("hive_id", 0),
            ]),
        ),
    ];
    let (chip, [major, minor, stepping]) = (
        Chip::for_hsa(target),
        target.processor.version.map(u64::from),
    );
    for gpu in (0..gpus).map(Gpu) {
        let (node, index) = (format!("{TOPOLOGY}/nodes/{}", gpu.node()), gpu.0);
        let (card, render) = (format!("card{index}"), format!("renderD{}", 128 + index));
        // A card is a link into its PCI device's folder, from whose name RCCL's SMI takes the address.
        let address = format!("0000:{:02x}:00.0", gpu.pci_location() >> 8);
        let below_sys = format!("devices/virtual/kfd/{address}");
        let device = format!("sys/{below_sys}");
        let simds = chip.compute_units * chip.simds_per_unit;
        let own = properties(&[
            ("cpu_cores_count", 0),
            ("simd_count", simds.into()),
            ("mem_banks_count", 1),
            ("io_links_count", 1),
            ("max_waves_per_simd", chip.waves_per_simd.into()),
            ("lds_size_in_kb", (target.processor.lds_bytes >> 10).into()),
            ("wave_front_size", target.wave_lanes.into()),
            ("array_count", 1),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", chip.compute_units.into()),
            ("simd_per_cu", chip.simds_per_unit.into()),
            ("gfx_target_version", major * 10000 + minor * 100 + stepping),
            ("vendor_id", AMD),
            ("device_id", 0),
            ("location_id", gpu.pci_location().into()),
            ("domain", 0),
            ("drm_render_minor", (128 + index).into()),
            ("hive_id", 0),
            ("unique_id", gpu.unique_id()),
            ("num_xcc", 1),
        ]);
        let memory = properties(&[("heap_type", 1), ("size_in_bytes", memory_bytes)]);
        files.extend([
            (format!("{node}/gpu_id"), line(gpu.driver_id())),
            (format!("{node}/name"), line(target.processor.name)),
            (format!("{node}/properties"), own),
            (format!("{node}/mem_banks/0/properties"), memory),
            (format!("{node}/io_links/0/properties"), link(gpu.node(), 0)),
            (
                format!("{TOPOLOGY}/nodes/0/io_links/{index}/properties"),
                link(0, gpu.node()),
            ),
            (format!("{device}/vendor"), line(format!("{AMD:#x}"))),
            (format!("{device}/device"), line("0x0000")),
            (format!("{device}/mem_info_vram_total"), line(memory_bytes)),
            (
                format!("{device}/unique_id"),
                line(format!("{:x}", gpu.unique_id())),
            ),
            (
                format!("{device}/drm/{card}/dev"),
                line(format!("226:{index}")),
            ),
            (
                format!("{device}/drm/{render}/dev"),
                line(format!("226:{}", 128 + index)),
            ),
        ]);
        for name in [card, render] {
            let to_device = DriverFile::Link(format!("../../../{address}"));
            let to_own = DriverFile::Link(format!("../../{below_sys}/drm/{name}"));
            files.push((format!("{device}/drm/{name}/device"), to_device));
            files.push((format!("sys/class/drm/{name}"), to_own));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::Gpu;

    #[test]
    fn a_card_is_a_link_that_names_its_pci_address() {
        let files = super::driver_files("gfx90a".parse().unwrap(), 2, 1 << 30);
        let card = files.iter().find(|(path, _)| path == "sys/class/drm/card1");
        let ending = "/0000:02:00.0/drm/card1";
        assert!(matches!(card, Some((_, super::DriverFile::Link(to))) if to.ends_with(ending)));
    }

    #[test]
    fn the_list_of_visible_gpus_ends_at_its_first_mistake() {
        let by_uuid = format!("{}, 0", Gpu(2).uuid().to_lowercase());
        for (list, expected) in [
            (None, &[0, 1, 2][..]),
            (Some(""), &[]),
            (Some("2, 0"), &[2, 0]),
            (Some("1,3,0"), &[1]),
            (Some("1,1,0"), &[1]),
            (Some("-1"), &[]),
            (Some(&by_uuid), &[2, 0]),
            // It starts the UUID of every one.
            (Some("GPU-5"), &[]),
        ] {
            let found: Vec<_> = Gpu::visible(3, list).iter().map(|gpu| gpu.0).collect();
            assert_eq!(found, expected, "{list:?}");
        }
    }
}
