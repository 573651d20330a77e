use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use wavesmith_hsaco::bundle::Bundles;
use wavesmith_hsaco::metadata::Value;
use wavesmith_hsaco::{Document, Error};

const ID: &str = "hipv4-amdgcn-amd-amdhsa--gfx900:xnack-";

/// The layout is that of Clang's ClangOffloadBundler page.
fn plain_bundle(payload: &[u8]) -> Vec<u8> {
    let numbers = [1, 128, payload.len() as u64, ID.len() as u64].map(u64::to_le_bytes);
    let mut bundle = [
        b"__CLANG_OFFLOAD_BUNDLE__",
        numbers.as_flattened(),
        ID.as_bytes(),
    ]
    .concat();
    bundle.resize(128, 0);
    [&bundle, payload].concat()
}

fn zlib(plain: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(plain, 6)
}

fn compressed_bundle(plain: &[u8], claimed_size: u64) -> Vec<u8> {
    let packed = zlib(plain);
    let numbers = [32 + packed.len() as u64, claimed_size, 0].map(u64::to_le_bytes);
    [b"CCOB\x03\0\0\0", numbers.as_flattened(), &packed].concat()
}

fn payloads(file: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    let mut payloads = Vec::new();
    for bundle in Bundles::find(file).into_iter().flatten() {
        payloads.extend(bundle?.entries()?.iter().map(|entry| entry.data.to_vec()));
    }
    Ok(payloads)
}

fn fat_binary() -> Vec<u8> {
    let second = plain_bundle(b"two");
    [
        plain_bundle(b"one"),
        vec![0; 99],
        compressed_bundle(&second, second.len() as u64),
    ]
    .concat()
}

#[test]
fn bundles_follow_each_other() {
    assert_eq!(payloads(&fat_binary()).unwrap(), [b"one", b"two"]);
}

/// Version 1's header has the unpacked size and a hash, and no packed size.
#[test]
fn compressed_bundles_of_version_1_follow_each_other() {
    let bundle = |method: u8, payload: &[u8]| {
        let plain = plain_bundle(payload);
        let packed = match method {
            0 => zlib(&plain),
            _ => compress_to_vec(&*plain, CompressionLevel::Fastest),
        };
        let size = (plain.len() as u32).to_le_bytes();
        [b"CCOB\x01\0", &[method, 0][..], &size, &[0; 8], &packed].concat()
    };
    for (method, padding) in [(0, 0), (0, 99), (1, 0), (1, 99)] {
        let expected: [&[u8]; 3] = [b"one", b"CCOB", b"three"];
        let file = expected.map(|payload| bundle(method, payload));
        assert_eq!(
            payloads(&file.join(&vec![0; padding][..])).unwrap(),
            expected
        );
    }
}

/// The section's name and its keys are those that ROCm's rocm-kpack writes.
#[test]
fn a_library_whose_code_is_in_a_kpack_archive_says_where() {
    use object::{Architecture, BinaryFormat, Endianness, SectionKind};
    let message = |marker: Vec<u8>| {
        let (format, machine) = (BinaryFormat::Elf, Architecture::X86_64);
        let mut file = object::write::Object::new(format, machine, Endianness::Little);
        for (name, data) in [(".hip_fatbin", vec![0; 64]), (".rocm_kpack_ref", marker)] {
            let section = file.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
            file.set_section_data(section, data, 1);
        }
        payloads(&file.write().unwrap()).unwrap_err().to_string()
    };
    let marker = "{kernel_name: lib/librocrand.so.1, kpack_search_paths: [../.kpack/rand.kpack]}";
    let found = message(Document::from_yaml(marker).unwrap().to_message_pack());
    assert!(
        found.contains("`lib/librocrand.so.1` in ../.kpack/rand.kpack"),
        "{found}"
    );
    assert!(message(vec![0xc1]).contains("in a kpack archive"));
}

#[test]
fn a_bundle_that_claims_a_huge_size_is_refused() {
    let plain = plain_bundle(b"one");
    assert!(matches!(
        payloads(&compressed_bundle(&plain, 1 << 31)),
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        payloads(&compressed_bundle(&plain, 10)),
        Err(Error::DamagedBundle(_))
    ));
    for field in [24, 32, 40, 48] {
        let mut bundle = plain.clone();
        bundle[field..field + 8].fill(0xff);
        assert!(matches!(payloads(&bundle), Err(Error::DamagedBundle(_))));
    }
}

#[test]
fn damaged_bundles_never_panic() {
    let (original, mut random) = (fat_binary(), fastrand::Rng::with_seed(1));
    let refused = (0..5000).filter(|_| {
        let mut bytes = original[..random.usize(200..=original.len())].to_vec();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
        }
        payloads(&bytes).is_err()
    });
    assert!(refused.count() > 0);
}

#[test]
fn metadata_survives_yaml_and_message_pack() {
    let pieces = [
        "a", "n", "true", "12", "-", "0x1", "1.5", " ", ":", "#", "'", "\"", "\\", "\n", "\u{e9}",
        "\u{85}", "\u{2028}", ".", "[", ",", "~", "\0",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let text: String = (0..random.u32(..4))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let items = vec![
            random.i64(..).into(),
            random.u64(..).into(),
            true.into(),
            text.clone().into(),
            Value::Array(Vec::new()),
        ];
        let inner = Value::Map(vec![
            (text.into(), Value::Array(items.clone())),
            ("list".into(), vec![Value::Array(items)].into()),
        ]);
        let document = Document(Value::Map(vec![("key".into(), Value::Array(vec![inner]))]));
        assert_eq!(
            Document::from_yaml(&document.to_yaml()).as_ref(),
            Ok(&document)
        );
        assert_eq!(
            Document::from_message_pack(&document.to_message_pack()),
            Ok(document)
        );
    }
}
