//! The description as text for people.

use serde_json::Value;
use std::io::{Result, Write};

pub fn print(description: &Value, out: &mut impl Write) -> Result<()> {
    match description["code_objects"].as_array() {
        Some(objects) => bundle(objects, out),
        None if description["capture"].is_object() => capture(description, out),
        None => code_object(description, out),
    }
}

/// Of its code object's kernels, which may be thousands, it shows the one that ran.
fn capture(description: &Value, out: &mut impl Write) -> Result<()> {
    let launch = &description["capture"];
    let [number, grid, group, bytes, fault] =
        ["launch", "grid", "group", "memory_bytes", "fault"].map(|key| plain(&launch[key]));
    let target = plain(&description["target"]);
    writeln!(
        out,
        "launch {number} on {target}: a grid of {grid} in groups of {group}, with {bytes} bytes of memory"
    )?;
    if !fault.is_empty() {
        writeln!(out, "it did not finish: {fault}")?;
    }
    let mut kernels = list(&description["kernels"]).iter();
    (kernels.find(|each| each["name"] == launch["kernel"])).map_or(Ok(()), |own| kernel(own, out))
}

/// A string without its quotes, and with no control character left to act on a terminal.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace(char::is_control, "\u{fffd}"),
        other => other.to_string(),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn bundle(objects: &[Value], out: &mut impl Write) -> Result<()> {
    writeln!(
        out,
        "bundle  target                        bytes  version  kernels"
    )?;
    for object in objects {
        let [bundle, target, bytes, version, file] =
            ["bundle", "target", "bytes", "code_object_version", "file"]
                .map(|key| plain(&object[key]));
        let kernels = object["kernels"]
            .as_array()
            .map_or("-".into(), |kernels| kernels.len().to_string());
        let line =
            format!("{bundle:>6}  {target:<24} {bytes:>10}  {version:>7}  {kernels:>7}  {file}");
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn code_object(object: &Value, out: &mut impl Write) -> Result<()> {
    let [target, version, kind, bytes] =
        ["target", "code_object_version", "kind", "bytes"].map(|key| plain(&object[key]));
    writeln!(
        out,
        "{target}, code object version {version}, {kind}, {bytes} bytes"
    )?;
    for (key, noun) in [("sections", "section"), ("variables", "variable")] {
        for item in list(&object[key]) {
            let (name, address) = (plain(&item["name"]), number(&item["address"]));
            writeln!(
                out,
                "{noun} {name}: {} bytes at {address:#x}",
                item["bytes"]
            )?;
        }
    }
    for key in ["undefined", "printf"] {
        list(&object[key])
            .iter()
            .try_for_each(|item| writeln!(out, "{key} {}", plain(item)))?;
    }
    list(&object["kernels"])
        .iter()
        .try_for_each(|each| kernel(each, out))
}

fn registers(letter: char, first: u64, count: u64) -> String {
    match count {
        1 => format!("{letter}{first}"),
        _ => format!("{letter}[{first}:{}]", first + count - 1),
    }
}

fn kernel(kernel: &Value, out: &mut impl Write) -> Result<()> {
    writeln!(out, "\nkernel {}", plain(&kernel["name"]))?;
    let mut row = |title: &str, text: String| writeln!(out, "  {title:<11}{}", text.trim_end());
    if kernel["demangled"] != kernel["name"] {
        row("in C++", plain(&kernel["demangled"]))?;
    }
    let size = kernel["code_bytes"]
        .as_u64()
        .map_or(String::new(), |bytes| format!("{bytes} bytes "));
    row(
        "code",
        format!("{size}at {:#x}", number(&kernel["entry_address"])),
    )?;
    let [vgprs, sgprs, all_vgprs, all_sgprs] =
        ["vgprs", "sgprs", "allocated_vgprs", "allocated_sgprs"].map(|key| &kernel[key]);
    row(
        "registers",
        format!("{vgprs} VGPRs, {sgprs} SGPRs ({all_vgprs} and {all_sgprs} allocated)"),
    )?;
    let stack = if kernel["dynamic_stack"] == true {
        " and a dynamic stack"
    } else {
        ""
    };
    row(
        "memory",
        format!(
            "{} bytes of LDS, {} of scratch{stack}",
            kernel["lds_bytes"], kernel["scratch_bytes"]
        ),
    )?;
    match (
        list(&kernel["required_group_size"]),
        &kernel["max_group_size"],
    ) {
        ([x, y, z], _) => row("group", format!("exactly {x},{y},{z}"))?,
        (_, Value::Number(most)) => row("group", format!("at most {most} work-items"))?,
        _ => {}
    }
    let ids = registers('v', 0, number(&kernel["work_item_id_vgprs"]));
    row("at start", format!("{ids:<9}work-item id"))?;
    for sgpr in list(&kernel["initial_sgprs"]) {
        let name = registers('s', number(&sgpr["first"]), number(&sgpr["count"]));
        row("", format!("{name:<9}{}", plain(&sgpr["value"])))?;
    }
    let unknown = if kernel["arguments"].is_null() {
        ", with no metadata"
    } else {
        ""
    };
    row(
        "arguments",
        format!("{} bytes{unknown}", kernel["kernarg_bytes"]),
    )?;
    for argument in list(&kernel["arguments"]) {
        let [offset, size, kind, type_name, name] =
            ["offset", "size", "kind", "type", "name"].map(|key| plain(&argument[key]));
        row(
            "",
            format!(
                "at {offset:<4}{size:>3} bytes  {kind:<23}{}",
                format!("{type_name} {name}").trim_start()
            ),
        )?;
    }
    Ok(())
}
