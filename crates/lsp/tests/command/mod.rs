use super::{Folder, example, plain};
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

const URI: &str = "file:///no%20folder/k.s";

struct Editor {
    server: Child,
    replies: BufReader<ChildStdout>,
    version: i32,
}

impl Editor {
    fn start(folder: &Folder) -> Self {
        let mut lsp = folder.command("lsp");
        let mut server = lsp
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut editor = Self {
            server,
            replies,
            version: 0,
        };
        editor.request("initialize", json!({"capabilities": {}}));
        editor.send(Notification::new("initialized".into(), json!({})));
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message
            .into()
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
    }

    fn wait_for(&mut self, pick: impl Fn(Message) -> Option<Value>) -> Value {
        std::iter::repeat_with(|| Message::read(&mut self.replies).unwrap().unwrap())
            .find_map(pick)
            .unwrap()
    }

    fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.send(Request::new(1.into(), method.into(), parameters));
        self.wait_for(|message| match message {
            Message::Response(response) => Some(response.response_result.unwrap()),
            _ => None,
        })
    }

    fn ask(&mut self, method: &str, line: usize, character: usize) -> Value {
        let position = json!({"line": line, "character": character});
        let parameters = json!({"textDocument": {"uri": URI}, "position": position, "range": {"start": position, "end": position}});
        self.request(&format!("textDocument/{method}"), parameters)
    }

    /// Gives the diagnostics.
    fn edit(&mut self, text: &str) -> Value {
        self.version += 1;
        let mut document = json!({"uri": URI, "version": self.version});
        let (method, parameters) = match self.version {
            1 => {
                (document["languageId"], document["text"]) = ("wavesmith".into(), text.into());
                ("didOpen", json!({"textDocument": document}))
            }
            _ => {
                let changes = json!([{"text": text}]);
                (
                    "didChange",
                    json!({"textDocument": document, "contentChanges": changes}),
                )
            }
        };
        self.send(Notification::new(
            format!("textDocument/{method}"),
            parameters,
        ));
        self.wait_for(|message| match message {
            Message::Notification(mut published) => Some(published.params["diagnostics"].take()),
            _ => None,
        })
    }

    fn end(mut self) {
        self.request("shutdown", Value::Null);
        self.send(Notification::new("exit".into(), Value::Null));
        assert_eq!(crate::printed(self.server.wait_with_output().unwrap()), "");
    }
}

#[test]
fn answers() {
    let folder = Folder::new();
    let mut editor = Editor::start(&folder);
    let source = plain("again: v_mov_b32 v1, v0; v_add_u32 v2, v0, v1 // 𝄞; s_cbranch_execz again");
    assert_eq!(editor.edit(&source), json!([]));
    assert_eq!(
        editor.ask("definition", 6, 18)["range"]["start"],
        json!({"line": 4, "character": 0})
    );
    assert_eq!(editor.ask("inlayHint", 5, 0)[0]["label"], "v2 s0");
    // The Vega manual's VOP2 opcode 52, with v2, v1 and v0 in their fields.
    assert!(editor.ask("hover", 5, 3).to_string().contains("68040300"));
    let wrong = editor.edit(&format!("\n/* 𝄞 */ v_frob\n{source}"));
    assert_eq!(
        wrong[0]["range"]["start"],
        json!({"line": 1, "character": 9})
    );
    assert_eq!(editor.ask("inlayHint", 7, 0)[0]["label"], "v2 s0");

    let source = ".include \"wavesmith/wave.inc\"\r\nkernel k(out: *u32) {\r\nvector x @ v9 = 1\r\nwave_reduce \"add_u32\", x, x\r\nstore out[0], x\r\n}";
    assert_eq!(editor.edit(source), json!([]));
    assert!(
        editor
            .ask("hover", 4, 14)
            .to_string()
            .contains("`u32` in `v9`")
    );
    assert!(
        editor.ask("definition", 3, 2)["uri"]
            .as_str()
            .unwrap()
            .ends_with("/wave.inc")
    );
    assert_eq!(editor.ask("completion", 3, 6)[0]["label"], "wave_reduce");
    editor.end();
}

#[test]
fn half_typed_source_never_stops_it() {
    let folder = Folder::new();
    let mut editor = Editor::start(&folder);
    let odd =
        "\u{feff}é: a:b: fn (é\n.macro é,\n}}\nvector ,[é\nkernel {\n.endm\n.include \"\nfor {"
            .to_owned();
    for source in [example("language/smooth.s"), example("reduce.s"), odd] {
        let stride = source.len().div_ceil(150);
        for (end, _) in source.char_indices().step_by(stride) {
            let typed = &source[..end];
            assert!(editor.edit(typed).is_array());
            let (line, last) = typed.split('\n').enumerate().last().unwrap();
            for method in ["completion", "hover", "definition", "inlayHint"] {
                editor.ask(method, line, last.len());
            }
        }
    }
    editor.end();
}
