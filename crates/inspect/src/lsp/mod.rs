//! The language server. A second thread assembles each new text, so no answer waits for that.

mod analysis;
mod answers;
mod names;
mod text;

use analysis::Analysis;
use answers::View;
use lsp_server::{Connection, ErrorCode, Message, Notification, ProtocolError, Request, Response};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{io, thread};
use wavesmith_isa::Target;

/// As much as a main thread has, for which the assembler's limits are set.
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Settings {
    /// For a source that names none.
    pub target: Target,
    pub include_directories: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
}

struct Document {
    text: Arc<str>,
    version: Value,
    /// The last that had no error.
    analysis: Option<Arc<Analysis>>,
}

/// By URI.
type Documents = Arc<Mutex<FxHashMap<String, Document>>>;

/// Serves an editor on standard input and output, until it says to end.
pub fn serve(settings: Settings) -> io::Result<()> {
    let (connection, _) = Connection::stdio();
    let failed = |error: ProtocolError| io::Error::other(error.to_string());
    let (id, parameters) = connection.initialize_start().map_err(failed)?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "completionProvider": {},
        "hoverProvider": true,
        "definitionProvider": true,
        "inlayHintProvider": true,
    });
    let about = json!({"name": "wavesmith", "version": env!("CARGO_PKG_VERSION")});
    (connection.initialize_finish(
        id,
        json!({"capabilities": capabilities, "serverInfo": about}),
    ))
    .map_err(failed)?;

    let (documents, (changes, changed)) = (Documents::default(), mpsc::channel());
    let sender = connection.sender.clone();
    let analyst = Analyst {
        documents: documents.clone(),
        settings: settings.clone(),
        refreshes_hints: parameters["capabilities"]["workspace"]["inlayHint"]["refreshSupport"]
            == true,
        send: Box::new(move |message| _ = sender.send(message)),
    };
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || analyst.run(changed))?;

    for message in &connection.receiver {
        match message {
            Message::Request(request)
                if connection.handle_shutdown(&request).map_err(failed)? =>
            {
                return Ok(());
            }
            Message::Request(request) => {
                _ = connection
                    .sender
                    .send(answer(request, &documents, &settings).into())
            }
            Message::Notification(notification) => {
                take_in(&notification, &documents)
                    .into_iter()
                    .for_each(|uri| _ = changes.send(uri));
            }
            Message::Response(_) => {}
        }
    }
    Err(io::Error::other(
        "the editor left without a shutdown, or sent what is no message",
    ))
}

/// Gives the documents to analyse again.
fn take_in(Notification { method, params }: &Notification, documents: &Documents) -> Vec<String> {
    let (mut documents, item) = (documents.lock(), &params["textDocument"]);
    let uri = item["uri"].as_str().unwrap_or_default().to_owned();
    let last_change = params["contentChanges"]
        .as_array()
        .and_then(|changes| changes.last());
    match (&**method, last_change.unwrap_or(item)["text"].as_str()) {
        ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
            let analysis = documents.remove(&uri).and_then(|old| old.analysis);
            let (text, version) = (text.into(), item["version"].clone());
            documents.insert(
                uri.clone(),
                Document {
                    text,
                    version,
                    analysis,
                },
            );
        }
        ("textDocument/didClose", _) => _ = documents.remove(&uri),
        // Another document may include it.
        ("textDocument/didSave", _) => {
            return documents
                .keys()
                .filter(|other| **other != uri)
                .cloned()
                .collect();
        }
        _ => return Vec::new(),
    }
    vec![uri]
}

fn answer(
    Request { id, method, params }: Request,
    documents: &Documents,
    settings: &Settings,
) -> Response {
    let (respond, place): (fn(&View, &Value) -> _, _) = match &*method {
        "textDocument/completion" => (|view, place| view.completion(place), "position"),
        "textDocument/hover" => (|view, place| view.hover(place), "position"),
        "textDocument/definition" => (|view, place| view.definition(place), "position"),
        "textDocument/inlayHint" => (|view, place| view.inlay_hints(place), "range"),
        _ => {
            return Response::new_err(
                id,
                ErrorCode::MethodNotFound as i32,
                format!("there is no method `{method}`"),
            );
        }
    };
    let uri = params["textDocument"]["uri"].as_str().unwrap_or_default();
    let known = documents
        .lock()
        .get(uri)
        .map(|known| (known.text.clone(), known.analysis.clone()));
    let result = known.and_then(|(text, analysis)| {
        let view = View {
            path: text::path_of(uri),
            text: &text,
            analysis: analysis.as_deref(),
            settings,
        };
        respond(&view, &params[place])
    });
    Response::new_ok(id, result)
}

struct Analyst {
    documents: Documents,
    settings: Settings,
    refreshes_hints: bool,
    send: Box<dyn Fn(Message) + Send>,
}

impl Analyst {
    fn run(self, changed: mpsc::Receiver<String>) {
        for (serial, first) in (0..).zip(&changed) {
            // Only the newest text of each matters.
            let uris = std::collections::BTreeSet::from_iter(
                [first].into_iter().chain(changed.try_iter()),
            );
            uris.iter().for_each(|uri| self.analyse(uri));
            if self.refreshes_hints {
                (self.send)(
                    Request::new(serial.into(), "workspace/inlayHint/refresh".into(), ()).into(),
                );
            }
        }
    }

    fn analyse(&self, uri: &str) {
        let known = self
            .documents
            .lock()
            .get(uri)
            .map(|known| (known.text.clone(), known.version.clone()));
        let mut parameters = json!({"uri": uri, "diagnostics": []});
        if let Some((text, version)) = known {
            // A bug of ours must not end the diagnostics for the rest of the session.
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                analysis::analyse(&text::path_of(uri), text, &self.settings)
            }));
            let Ok((analysis, diagnostics)) = outcome else {
                return;
            };
            if let (Some(document), Some(analysis)) = (self.documents.lock().get_mut(uri), analysis)
            {
                document.analysis = Some(analysis.into());
            }
            (parameters["diagnostics"], parameters["version"]) = (diagnostics.into(), version);
        }
        (self.send)(Notification::new("textDocument/publishDiagnostics".into(), parameters).into());
    }
}
