use crate::{Loaded, TARGETS, examples_folder};
use groestl::{Digest, Groestl512};
use wavesmith_devices::DeviceKind;
use wavesmith_runtime::{Grid, WorkQueue};

fn example(name: &str) -> String {
    std::fs::read_to_string(examples_folder().join(name)).unwrap()
}

fn reversed_hex(text: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&text[2 * at..][..2], 16).unwrap();
    (0..text.len() / 2).rev().map(byte).collect()
}

/// The block and its hash, as Groestlcoin's chain has them.
const GENESIS_HASH: &str = "00000ac5927c594d49cc0bdb81759d0da8297eb614683d3acb62f0703b639023";
const GENESIS_NONCE: u32 = 220035;

fn genesis_header(nonce: u32) -> Vec<u8> {
    let root = reversed_hex("3ce968df58f9c8a752306c4b7264afab93149dbc578bd08a42c446caaa6628bb");
    let tail = [1395342829, 0x1e0fffff, nonce].map(u32::to_le_bytes);
    [
        &112u32.to_le_bytes()[..],
        &[0; 32],
        &root,
        tail.as_flattened(),
    ]
    .concat()
}

#[test]
fn groestl_gives_the_crates_hashes_and_the_genesis_hash() {
    let (source, mut random) = (example("groestl.s"), fastrand::Rng::with_seed(1));
    assert!(!source.contains(".if") && !source.contains("gfx_generation"));
    for target in TARGETS {
        // The last group is partial, and has work-items past the count.
        for (kind, count) in [(DeviceKind::Strict, 70), (DeviceKind::Cpu, 300)] {
            let mut headers = genesis_header(GENESIS_NONCE);
            headers.resize_with(80 * count, || random.u8(..));
            let loaded = Loaded::on(kind, target, &source);
            let metadata = loaded.kernel.metadata().unwrap();
            // Three waves of GCN. The later families have room for more.
            let most = if TARGETS[..6].contains(&target) {
                84
            } else {
                96
            };
            assert!(metadata.vgprs <= most && metadata.private_segment_size == 0);
            let hashes = loaded.agent.allocate(32 * count).unwrap();
            let arguments = [
                loaded.buffer(&headers),
                (&hashes).into(),
                (count as u32).into(),
            ];
            loaded.launch(Grid::new([count as u32 + 7], [256]), &arguments);
            let hash = |header| Groestl512::digest(Groestl512::digest(header))[..32].to_vec();
            let expected: Vec<_> = headers.chunks(80).flat_map(hash).collect();
            assert!(hashes.to_vec::<u8>() == expected, "{target} on {kind}");
            assert_eq!(expected[..32], reversed_hex(GENESIS_HASH));
        }
    }
}

#[test]
fn the_search_finds_the_genesis_nonce() {
    let job = |first: u32, count: u32| {
        let tail = [0xff00_0000, 0xfff, count, 0].map(u32::to_le_bytes);
        bytemuck::pod_read_unaligned(&[&genesis_header(first)[..], tail.as_flattened()].concat())
    };
    for (kind, target) in [
        (DeviceKind::Strict, "gfx700"),
        (DeviceKind::Cpu, "gfx803"),
        (DeviceKind::Cpu, "gfx900"),
        (DeviceKind::Cpu, "gfx942"),
        (DeviceKind::Cpu, "gfx1030"),
        (DeviceKind::Strict, "gfx1201"),
    ] {
        let loaded = Loaded::on(kind, target, &example("groestl_search.s"));
        let grid = Grid::new([512], [256]);
        let queue =
            WorkQueue::<[u32; 24], u32>::start(&loaded.kernel, grid, 4, &[2u32.into()]).unwrap();
        let jobs = [
            job(GENESIS_NONCE - 300, 301),
            job(GENESIS_NONCE - 100, 100),
            job(GENESIS_NONCE, 1),
        ];
        assert_eq!(
            queue.call_batch(&jobs).unwrap(),
            [300, u32::MAX, 0],
            "{target}"
        );
        queue.finish().unwrap();
    }
}

#[test]
fn the_tutorials_kernels_are_right_on_every_target() {
    let numbers: Vec<u32> = (0..300).map(|i| i * i).collect();
    let floats: Vec<f32> = numbers.iter().map(|&number| number as f32).collect();
    for target in TARGETS {
        let load = |name| Loaded::new(target, &example(&format!("language/{name}.s")));

        let add = load("vector_add");
        let arguments = [add.buffer(&floats), add.buffer(&floats), 299u32.into()];
        let sums: Vec<f32> = add.run(Grid::new([384], [192]), 300, &arguments);
        let doubled = floats[..299].iter().map(|x| 2.0 * x);
        assert_eq!(sums, doubled.chain([0.0]).collect::<Vec<_>>());

        // OEIS A006577.
        let steps: Vec<u32> = load("collatz").run(Grid::new([27], [27]), 27, &[]);
        assert_eq!(steps[..12], [0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 14, 9]);
        assert_eq!(steps[26], 111);

        let sum = load("sum");
        let total: Vec<u32> = sum.run(
            Grid::new([330], [256]),
            1,
            &[sum.buffer(&numbers), 300u32.into()],
        );
        assert_eq!(total, [numbers.iter().sum::<u32>()]);

        let smooth = load("smooth");
        let blurred: Vec<f32> = smooth.run(Grid::new([64], [64]), 64, &[smooth.buffer(&floats)]);
        let height = |x: i32| (-2.0 * f64::from(x * x) / 9.0).exp();
        for (i, &actual) in (0..).zip(&blurred) {
            let inside = (-3..=3).filter(|x| (0..64).contains(&(i + x)));
            let sum: f64 = inside
                .map(|x| height(x) * f64::from((i + x) * (i + x)))
                .sum();
            let expected = sum / (-3..=3).map(height).sum::<f64>();
            assert!(
                (f64::from(actual) / expected - 1.0).abs() < 1e-6,
                "{target}: {i}"
            );
        }
    }
}
