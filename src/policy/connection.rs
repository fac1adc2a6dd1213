//! How a source or receiver is reached: TLS, headers and credentials. Secrets stay in files, which the host reads.

use std::path::PathBuf;

use super::Template;
use super::fields::{Fields, Parsed};
use super::yaml::{Entry, Node};
use crate::diagnostic::Diagnostic;

pub const KEYS: &[&str] = &["tls", "headers", "header_files", "bearer_token_file", "basic_auth"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<[PathBuf; 2]>,
    pub insecure_skip_verify: bool,
    pub headers: Vec<(String, Template)>,
    pub header_files: Vec<(String, PathBuf)>,
    pub bearer_token_file: Option<PathBuf>,
    /// A user name and the file of its password.
    pub basic_auth: Option<(String, PathBuf)>,
}

impl Connection {
    pub(super) fn read(fields: &Fields) -> Connection {
        fields.at_most_one_of(&["bearer_token_file", "basic_auth"]);
        let tls = fields.nested("tls", "`tls`", &["ca_file", "cert_file", "key_file", "insecure_skip_verify"]);
        let tls = tls.as_ref();
        let identity = tls.filter(|tls| tls.node("cert_file").or(tls.node("key_file")).is_some()).and_then(|tls| {
            let [cert, key] = ["cert_file", "key_file"].map(|key| tls.required(key, Node::path));
            Some([cert?, key?])
        });
        let basic_auth = fields.nested("basic_auth", "`basic_auth`", &["username", "password_file"]);
        Connection {
            ca_file: tls.and_then(|tls| tls.optional("ca_file", Node::path)),
            identity,
            insecure_skip_verify: tls
                .and_then(|tls| tls.optional("insecure_skip_verify", Node::truth))
                .unwrap_or(false),
            headers: fields.optional("headers", |node| headers(node, header_value)).unwrap_or_default(),
            header_files: fields.optional("header_files", |node| headers(node, Node::path)).unwrap_or_default(),
            bearer_token_file: fields.optional("bearer_token_file", Node::path),
            basic_auth: basic_auth.and_then(|auth| {
                auth.required("username", Node::string).zip(auth.required("password_file", Node::path))
            }),
        }
    }
}

fn headers<T>(node: &Node, read: fn(&Node) -> Parsed<T>) -> Parsed<Vec<(String, T)>> {
    let header = |Entry { key, key_span, value }: &Entry| match key
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    {
        true => Ok((key.to_string(), read(value)?)),
        false => Err(Diagnostic::error(key_span, "this is not a header name").into()),
    };
    node.entries()?.iter().map(header).collect()
}

fn header_value(node: &Node) -> Parsed<Template> {
    if node.text()?.contains(char::is_control) {
        Err(node.error("a header is one line of text").into())
    } else {
        node.template()
    }
}
