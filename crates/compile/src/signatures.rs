//! Describes the arguments of r600 kernels, whose objects say nothing of them. They are read from
//! the text of LLVM's IR, as Mesa reads them from the IR itself.

use std::collections::HashMap;
use std::fmt::Write;
use wavesmith_vliw::{Object, abi};

/// Adds a variable to the module, in the section that the loader reads the description from.
pub(crate) fn append(ir: &mut Vec<u8>) -> Result<(), String> {
    let yaml = Module::new(&String::from_utf8_lossy(ir)).describe()?;
    let escaped: String = yaml.bytes().map(|byte| format!("\\{byte:02X}")).collect();
    let (length, section) = (yaml.len(), Object::SIGNATURES);
    let variable = format!(
        "@wavesmith.signatures = addrspace(1) constant [{length} x i8] c\"{escaped}\", section \"{section}\"\n"
    );
    ir.extend(variable.bytes());
    Ok(())
}

struct Module<'a> {
    kernels: Vec<&'a str>,
    /// What follows the `=` of each named type and each metadata node.
    definitions: HashMap<&'a str, &'a str>,
}

/// Splits what stands within the bracket that `text` starts with, and returns the rest too.
fn list(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut items, mut start, mut depth, mut is_quoted) = (Vec::new(), 1, 0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b',' | b')' | b']' | b'}' | b'>' if depth == 1 => {
                items.extend(Some(text[start..at].trim()).filter(|item| !item.is_empty()));
                start = at + 1;
                if byte != b',' {
                    return Some((items, &text[start..]));
                }
            }
            b')' | b']' | b'}' | b'>' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A name or a string of the IR, as a string of YAML.
fn quoted(text: &str) -> String {
    let mut parts = text.trim_start_matches('!').trim_matches('"').split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (code, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(
            u8::from_str_radix(code, 16)
                .ok()
                .into_iter()
                .chain(rest.bytes()),
        );
    }
    format!("'{}'", String::from_utf8_lossy(&bytes).replace('\'', "''"))
}

impl<'a> Module<'a> {
    fn new(ir: &'a str) -> Self {
        let is_kernel =
            |line: &&str| line.starts_with("define ") && line.contains(" amdgpu_kernel ");
        let named = ir.lines().filter(|line| line.starts_with(['%', '!']));
        Self {
            kernels: ir.lines().filter(is_kernel).collect(),
            definitions: named.filter_map(|line| line.split_once(" = ")).collect(),
        }
    }

    /// The size and the alignment of the type that `text` starts with.
    fn layout(&self, text: &str) -> Option<(u32, u32)> {
        let word = text.split(' ').next()?;
        let repeated = || {
            let (count, element) = list(text)?.0.first()?.split_once(" x ")?;
            let (size, alignment) = self.layout(element)?;
            Some((size.checked_mul(count.parse().ok()?)?, alignment))
        };
        let members = |text, is_packed: bool| {
            let (mut end, mut most) = (0u32, 1);
            for member in list(text)?.0 {
                let (size, own) = self.layout(member)?;
                let own = if is_packed { 1 } else { own };
                (end, most) = (end.next_multiple_of(own).checked_add(size)?, most.max(own));
            }
            Some((end.next_multiple_of(most), most))
        };
        let size = match word.as_bytes() {
            [b'%', ..] if !word.ends_with('*') => {
                return self.layout(self.definitions.get(word)?.strip_prefix("type ")?);
            }
            [b'[', ..] => return repeated(),
            [b'{', ..] => return members(text, false),
            [b'<', b'{', ..] => return members(&text[1..], true),
            [b'<', ..] => repeated()?.0.next_power_of_two(),
            b"ptr" | b"float" | [.., b'*'] => 4,
            b"half" => 2,
            b"double" => 8,
            _ => word.strip_prefix('i')?.parse::<u32>().ok()?.div_ceil(8),
        };
        Some((size, size.max(1)))
    }

    /// The items of the node that follows `!name` among a function's attachments.
    fn node(&self, attachments: &str, name: &str) -> Vec<&'a str> {
        let mut words = attachments.split(' ').skip_while(|word| *word != name);
        let node = words.nth(1).and_then(|id| self.definitions.get(id));
        node.and_then(|node| list(&node[1..])).unwrap_or_default().0
    }

    fn describe(&self) -> Result<String, String> {
        let mut yaml = String::from("amdhsa.kernels: [");
        for line in &self.kernels {
            self.describe_kernel(line, &mut yaml)
                .ok_or_else(|| format!("error: cannot work out the arguments of `{line}`"))?;
        }
        Ok(yaml + "]")
    }

    fn describe_kernel(&self, line: &str, yaml: &mut String) -> Option<()> {
        let (_, rest) = line.split_once('@')?;
        let (name, (parameters, attachments)) =
            (&rest[..rest.find('(')?], list(&rest[rest.find('(')?..])?);
        let node = |name| self.node(attachments, name);
        let name = quoted(name);
        write!(
            yaml,
            "{{.name: {name}, .symbol: {name}, .language_version: [1, 2], "
        )
        .ok()?;
        for (key, attachment) in [
            (".reqd_workgroup_size", "!reqd_work_group_size"),
            (".workgroup_size_hint", "!work_group_size_hint"),
        ] {
            write!(
                yaml,
                "{key}: [{}], ",
                node(attachment).join(", ").replace("i32 ", "")
            )
            .ok()?;
        }
        yaml.push_str(".args: [");
        let [spaces, types, qualifiers, names] = [
            "!kernel_arg_addr_space",
            "!kernel_arg_type",
            "!kernel_arg_type_qual",
            "!kernel_arg_name",
        ]
        .map(node);
        let mut end = 0u32;
        for (index, parameter) in parameters.into_iter().enumerate() {
            let (type_name, qualifiers) = (quoted(types.get(index)?), qualifiers.get(index)?);
            let (kind, space) = match *spaces.get(index)? {
                _ if type_name == "'sampler_t'" => ("sampler", "private"),
                "i32 1" if !type_name.contains('*') => ("image", "global"),
                "i32 1" => ("global_buffer", "global"),
                "i32 2" => ("global_buffer", "constant"),
                "i32 3" => ("dynamic_shared_pointer", "local"),
                _ => ("by_value", "private"),
            };
            let (size, alignment) = match parameter.split_once(" byref") {
                Some((_, rest)) => self.layout(list(rest)?.0.first()?)?,
                None if kind == "by_value" => self.layout(parameter)?,
                None => (4, 4),
            };
            end = end.next_multiple_of(alignment).checked_add(size)?;
            let offset = abi::FIRST_ARGUMENT.checked_add(end - size)?;
            write!(
                yaml,
                "{{.name: {}, .type_name: {type_name}, .value_kind: {kind}, .address_space: {space}, \
                 .offset: {offset}, .size: {size}, .pointee_align: 128",
                quoted(names.get(index)?)
            )
            .ok()?;
            for qualifier in ["const", "restrict", "volatile"] {
                write!(
                    yaml,
                    ", .is_{qualifier}: {}",
                    qualifiers.contains(qualifier)
                )
                .ok()?;
            }
            yaml.push_str("}, ");
        }
        let bytes = abi::FIRST_ARGUMENT.checked_add(end)?;
        write!(yaml, "], .kernarg_segment_size: {bytes}}}, ").ok()
    }
}
