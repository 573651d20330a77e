//! Images and samplers as arguments.

use super::{Folder, npy};

const HALVE: &str = "halve.s --target gfx900 --grid 2,1 --arg";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("halve.s", include_str!("../../../../tests/images/halve.s"));
    let shape = "'descr': '<f4', 'fortran_order': False, 'shape': (2, 4)";
    folder.write("a.npy", npy(shape, &[0., 1., 2., 3., 4., 5., 6., 7.]));
    folder
}

#[test]
fn an_array_is_sampled() {
    let folder = folder();
    for (sampler, expected) in [
        ("linear,edge", "2.5 4.5\n"),
        ("nearest", "5.0 7.0\n"),
        ("nearest,border,normalized", "0.0 0.0\n"),
        ("linear,repeat,normalized", "3.5 3.5\n"),
    ] {
        let launch = format!("{HALVE} image:a.npy --arg sampler:{sampler} --arg out-image:f32:2,1");
        assert_eq!(folder.succeeds(&format!("run {launch}")), expected);
        assert_eq!(
            folder.succeeds(&format!("run --device strict {launch}")),
            expected
        );
        folder.succeeds(&format!("check {launch}"));
    }
}

#[test]
fn pictures_go_in_and_out() {
    let (folder, mut picture) = (folder(), Vec::new());
    let mut encoder = png::Encoder::new(&mut picture, 4, 2);
    encoder.set_color(png::ColorType::Rgb);
    let texels = Vec::from_iter((0..24).map(|byte| 10 * byte));
    (encoder.write_header().unwrap().write_image_data(&texels)).unwrap();
    folder.write("a.png", picture);
    let launch = format!("run {HALVE} image:a.png --arg sampler:linear --arg out-image:u8x4:2,1");
    folder.succeeds(&format!("{launch}:b.png"));
    let written = std::io::Cursor::new(folder.read("b.png"));
    let (mut reader, mut texels) = (png::Decoder::new(written).read_info().unwrap(), [0; 8]);
    reader.next_frame(&mut texels).unwrap();
    assert_eq!(texels, [75, 85, 95, 255, 135, 145, 155, 255]);

    folder.succeeds(&format!("{launch}:b.npy"));
    let array = folder.read("b.npy");
    assert!(array.ends_with(&texels) && String::from_utf8_lossy(&array).contains("(1, 2, 4"));
}

#[test]
fn bad_images_are_named() {
    let folder = folder();
    folder.write("broken.png", "not a picture");
    for (image, result, cause) in [
        (
            "broken.png",
            "u8x4:2,1",
            "cannot use broken.png as an image",
        ),
        ("a.npy", "u8x3:2,1", "1, 2 or 4 channels"),
        ("a.npy", "f64:2,1", "not f64"),
        ("a.npy", "u8:20000,1", "16384"),
        ("a.npy", "f32:2,1:b.png", "PNG"),
    ] {
        let rest = format!("image:{image} --arg sampler:linear --arg out-image:{result}");
        folder.fails(&format!("run {HALVE} {rest}"), 1, &[cause]);
    }
}
