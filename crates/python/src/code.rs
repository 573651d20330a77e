//! Code objects, and what can be said of them without a device.

use crate::device::Device;
use crate::errors::{SourceError, finding_to_json, invalid, of_build};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use serde_json::{Value, json};
use std::{cell::RefCell, ffi::OsString, path::PathBuf};
use wavesmith::asm::{Diagnostic, Excerpt, Severity, disasm};
use wavesmith::hsaco::{CodeObject, names};
use wavesmith::inspect::analyze::{Build, Report, VliwReport};
use wavesmith::inspect::{Program, check};
use wavesmith_input::{Built, Input, Notice, Reported, require_gcn};

/// What the assembler or a compiler has said about a source.
#[derive(Default)]
struct Messages {
    text: String,
    diagnostics: Vec<Value>,
}

impl Messages {
    fn note(&mut self, notice: Notice) {
        match notice {
            Notice::Included(_) => {}
            Notice::Log(log) => self.text += log.trim_end(),
            Notice::Diagnostics(diagnostics) => {
                self.text += &diagnostics.render(false);
                self.diagnostics
                    .extend(diagnostics.0.iter().map(diagnostic_to_json));
            }
        }
    }
}

fn diagnostic_to_json(diagnostic: &Diagnostic) -> Value {
    let span = |place: &Excerpt| {
        json!({
            "file": place.path,
            "line": place.line,
            "column": place.column(),
            "end_column": place.column() + place.text[place.span.clone()].chars().count(),
            "text": place.text,
        })
    };
    json!({
        "severity": match diagnostic.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        },
        "message": diagnostic.message,
        "help": diagnostic.help,
        "span": diagnostic.place.as_ref().map(span),
        "chain": Vec::from_iter(diagnostic.chain.iter().map(|(_, place)| span(place))),
    })
}

/// With the warnings of its build.
#[pyclass(frozen, module = "wavesmith._native")]
pub struct Code(pub Built, String);

impl Code {
    fn symbols(&self) -> PyResult<Vec<&str>> {
        let object = CodeObject::parse(&self.0.bytes).map_err(invalid)?;
        Ok(object.kernels.iter().map(|kernel| kernel.name).collect())
    }

    /// Runs a tool that knows GCN and later, without the GIL.
    fn inspect<T: Send>(&self, py: Python, tool: impl FnOnce(&Program) -> T + Send) -> PyResult<T> {
        require_gcn(self.0.target).map_err(invalid)?;
        py.detach(|| self.0.program().map(|program| tool(&program)))
            .map_err(invalid)
    }
}

#[pymethods]
impl Code {
    /// `contents`, if given, stand in for the file's.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the options of `load`")]
    fn new(
        py: Python,
        file: PathBuf,
        contents: Option<&[u8]>,
        target: Option<&str>,
        defines: Vec<(String, String)>,
        include_directories: Vec<PathBuf>,
        clang_flags: Vec<OsString>,
        kernel: Option<&str>,
    ) -> PyResult<Self> {
        let input = Input {
            file,
            target: target.map(str::parse).transpose().map_err(invalid)?,
            include_directories,
            defines,
            clang_flags,
            text: contents.map(|bytes| bytes.to_vec().into()),
        };
        let (built, messages) = py.detach(|| {
            let messages = RefCell::new(Messages::default());
            let built = input
                .with_line_tables()
                .build(kernel, &|notice| messages.borrow_mut().note(notice));
            (built, messages.into_inner())
        });
        match built {
            Ok(built) => Ok(Self(built, messages.text)),
            Err(error) if error.is::<Reported>() => Err(SourceError::new_err((
                messages.text,
                Value::from(messages.diagnostics).to_string(),
            ))),
            Err(error) => Err(of_build(error)),
        }
    }

    #[getter]
    fn target(&self) -> String {
        self.0.target.to_string()
    }

    #[getter]
    fn code_object(&self) -> &[u8] {
        &self.0.bytes
    }

    #[getter]
    fn warnings(&self) -> &str {
        &self.1
    }

    #[getter]
    fn kernels(&self) -> PyResult<Vec<&str>> {
        self.symbols()
    }

    /// The symbol of the kernel that has this name, or a name of which this is a unique part.
    fn choose(&self, name: &str) -> PyResult<&str> {
        let symbols = self.symbols()?;
        let index = names::choose(name, &symbols)
            .map_err(|error| PyKeyError::new_err(error.to_string()))?;
        Ok(symbols[index])
    }

    fn findings(&self, py: Python, kernel: Option<&str>) -> PyResult<Vec<String>> {
        let findings = self.inspect(py, |program| check::check(program, kernel))?;
        Ok(findings.iter().map(finding_to_json).collect())
    }

    fn precautions(&self, py: Python, kernel: Option<&str>) -> PyResult<Vec<String>> {
        let warnings = self.inspect(py, |program| check::warnings(program, kernel))?;
        Ok(warnings.iter().map(finding_to_json).collect())
    }

    /// The findings for which `run` refuses a source.
    fn refusals(&self, py: Python, kernel: &str) -> PyResult<Vec<String>> {
        if !self.0.is_source || self.0.is_vliw() {
            return Ok(Vec::new());
        }
        let findings = self.inspect(py, |program| check::check(program, Some(kernel)))?;
        let forgiven = findings
            .iter()
            .filter(|finding| finding.kind.is_forgiven_by_devices());
        Ok(forgiven.map(finding_to_json).collect())
    }

    /// With the profile of the last launch on `profiler`.
    fn analyze(
        &self,
        py: Python,
        kernel: Option<&str>,
        profiler: Option<&Device>,
    ) -> PyResult<Analysis> {
        if self.0.is_vliw() {
            let mut report = VliwReport::of(&self.0.bytes).map_err(invalid)?;
            report
                .kernels
                .retain(|own| kernel.is_none_or(|kernel| own.name == kernel));
            return Ok(Analysis(AnyReport::Vliw(report)));
        }
        let profile = profiler.and_then(|device| device.lessons.lock().profile.take());
        let label = self.0.name.clone();
        let build = self.inspect(py, |program| {
            let mut build = Build::of(label, program, kernel, profile.as_ref());
            build.name_variables(program, &self.0.maps);
            build
        })?;
        Ok(Analysis(AnyReport::Gcn(Report {
            build,
            against: None,
        })))
    }

    /// The text, and how many instructions and undecoded bytes it has.
    fn disassemble(
        &self,
        py: Python,
        kernel: Option<&str>,
        addresses: bool,
    ) -> PyResult<(String, u64, u64)> {
        let object = CodeObject::parse(&self.0.bytes).map_err(invalid)?;
        let options = disasm::Options {
            kernel,
            addresses,
            colour: false,
        };
        let mut text = Vec::new();
        let summary = py
            .detach(|| disasm::disassemble(&object, &options, &mut text))
            .map_err(invalid)?;
        Ok((
            String::from_utf8_lossy(&text).into(),
            summary.instructions,
            summary.undecoded_bytes,
        ))
    }
}

enum AnyReport {
    Gcn(Report),
    Vliw(VliwReport),
}

#[pyclass(frozen, module = "wavesmith._native")]
pub struct Analysis(AnyReport);

#[pymethods]
impl Analysis {
    fn json(&self) -> String {
        match &self.0 {
            AnyReport::Gcn(report) => report.to_json(true).to_string(),
            AnyReport::Vliw(report) => report.to_json().to_string(),
        }
    }

    fn text(&self) -> PyResult<String> {
        let mut text = Vec::new();
        match &self.0 {
            AnyReport::Gcn(report) => report.write_text(&mut text, false),
            AnyReport::Vliw(report) => report.write_text(&mut text),
        }?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    fn html(&self) -> Option<String> {
        match &self.0 {
            AnyReport::Gcn(report) => Some(report.to_html()),
            AnyReport::Vliw(_) => None,
        }
    }
}
