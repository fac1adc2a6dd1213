//! The key `kubernetes` of a target: which workload it scales.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use super::Template;
use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::keys::{Key, Shape, Table};
use super::yaml::Node;
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;

pub const KEYS: Table = Table {
    what: "`kubernetes`",
    keys: &[
        Key::new("namespace", Shape::Text, "The workload's namespace.").derived_default("that of the credentials"),
        Key::new(
            "resource",
            Shape::Text,
            "Any [resource with a scale subresource](receivers.md#other-resources), such as `rollouts.argoproj.io`.",
        ),
        Key::new("name", Shape::Text, "The name of the workload of that `resource`."),
        Key::new("deployment", Shape::Text, "The name of a Deployment, in place of `resource` and `name`."),
        Key::new("statefulset", Shape::Text, "The name of a StatefulSet, in place of `resource` and `name`."),
    ],
    includes: &[],
};

/// Every cluster serves these at `v1`, so all their spellings are known without asking one.
static STANDARD: [StandardResource; 4] = [
    StandardResource { plural: "deployments", short: "deploy", kind: "Deployment", group: "apps" },
    StandardResource { plural: "statefulsets", short: "sts", kind: "StatefulSet", group: "apps" },
    StandardResource { plural: "replicasets", short: "rs", kind: "ReplicaSet", group: "apps" },
    StandardResource { plural: "replicationcontrollers", short: "rc", kind: "ReplicationController", group: "" },
];

/// `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`, as kubectl takes them.
static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?<name>[a-z][a-z0-9-]*)(\.v[0-9]+((alpha|beta)[0-9]+)?)?(\.(?<group>[a-z0-9-]+(\.[a-z0-9-]+)*))?$";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct KubernetesWorkload {
    /// Without one, that of the credentials.
    pub namespace: Option<Template>,
    pub resource: Resource,
    pub name: Template,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Resource {
    Standard(&'static StandardResource),
    Custom(CustomResource),
}

#[derive(Debug, PartialEq)]
pub struct StandardResource {
    pub plural: &'static str,
    short: &'static str,
    pub kind: &'static str,
    pub group: &'static str,
}

/// One that only the cluster knows.
#[derive(Clone, Debug, PartialEq)]
pub struct CustomResource {
    /// Its plural, its singular, its kind or a short name, in lower case.
    pub name: String,
    pub group: Option<String>,
    /// For a team, which must not get round a constraint on the resource by another of its names.
    pub must_be_plural: bool,
}

impl Resource {
    fn parse(text: &str, is_of_team: bool) -> Option<Resource> {
        let text = text.trim().to_ascii_lowercase();
        let parts = SPELLING.captures(&text)?;
        let (name, group) = (parts.name("name")?.as_str(), parts.name("group").map(|group| group.as_str()));
        let is_meant = |known: &&StandardResource| {
            let has_name = [known.plural, known.short, known.kind].iter().any(|own| own.eq_ignore_ascii_case(name));
            has_name && group.is_none_or(|group| group == known.group)
        };
        Some(match STANDARD.iter().find(is_meant) {
            Some(known) => Resource::Standard(known),
            None => Resource::Custom(CustomResource {
                name: name.into(),
                group: group.map(String::from),
                must_be_plural: is_of_team,
            }),
        })
    }

    /// How a policy names a resource. A group that begins like a version needs one before it, and any will do.
    pub fn spelling(plural: &str, group: &str) -> String {
        if group.is_empty() {
            return plural.into();
        }
        let plain = format!("{plural}.{group}");
        let is_understood =
            SPELLING.captures(&plain).and_then(|parts| parts.name("group")).is_some_and(|read| read.as_str() == group);
        if is_understood { plain } else { format!("{plural}.v1.{group}") }
    }

    /// The key that stands for it and `name` together, if there is one.
    pub(super) fn own_key(&self) -> Option<&'static str> {
        let Resource::Standard(known) = self else { return None };
        KEYS.key(&known.kind.to_ascii_lowercase()).map(|key| key.name)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, group) = match self {
            Resource::Standard(known) => (known.plural, known.group),
            Resource::Custom(custom) => (&*custom.name, custom.group.as_deref().unwrap_or_default()),
        };
        if group.is_empty() { f.write_str(name) } else { write!(f, "{name}.{group}") }
    }
}

impl KubernetesWorkload {
    /// The same for all spellings that are known to be alike without a cluster. It is stored.
    pub fn fingerprint(&self) -> Fingerprint {
        let namespace = self.namespace.as_ref().map(Template::fingerprint).unwrap_or_default();
        Fingerprint::of([namespace.to_string(), self.resource.to_string(), self.name.fingerprint().to_string()])
    }

    /// The namespace and the name of the workload of one capacity.
    pub fn names(&self, labels: &Labels) -> Result<(Option<String>, String), String> {
        let namespace = self.namespace.as_ref().map(|namespace| fill(namespace, labels));
        Ok((namespace.transpose()?, fill(&self.name, labels)?))
    }
}

/// What comes out becomes part of a path, so it must not be able to lead anywhere else.
fn fill(template: &Template, labels: &Labels) -> Result<String, String> {
    let is_plain = |text: &str| {
        let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
        text.chars().all(is_allowed) && !text.starts_with('.')
    };
    let name = template.fill(labels, |value| is_plain(value).then(|| value.into()))?;
    if name.is_empty() || !is_plain(&name) {
        return Err(format!("{name:?} is not a Kubernetes name"));
    }
    Ok(name)
}

impl Compiler<'_> {
    pub(super) fn kubernetes(&self, fields: &Fields, by: &[String]) -> Option<KubernetesWorkload> {
        let namespace = fields.optional("namespace", |node| self.kubernetes_name(node, by));
        let (resource, key) = match fields.one_of(&["deployment", "statefulset", "resource"])? {
            "resource" => (fields.optional("resource", |node| self.resource(node)), "name"),
            key => {
                fields.refuse(&["name"], &format!("does not go with `{key}`, which holds the name"));
                (Resource::parse(key, false), key)
            }
        };
        let name = fields.required(key, |node| self.kubernetes_name(node, by))?;
        let used: Vec<&str> = namespace.iter().chain([&name]).flat_map(Template::labels).collect();
        if let Some(unused) = by.iter().find(|label| !used.contains(&label.as_str())) {
            let why = format!("needs `${{{unused}}}` in it, or several capacities would share one workload");
            fields.refuse(&[key], &why);
        }
        Some(KubernetesWorkload { namespace, resource: resource?, name })
    }

    fn resource(&self, node: &Node) -> Parsed<Resource> {
        let Some(resource) = Resource::parse(node.text()?, node.span.team().is_some()) else {
            let help = "write it like `rollouts.argoproj.io`, and the workload's own name under `name`";
            return Err(node.error("this is not a Kubernetes resource").help(help).into());
        };
        if let Resource::Custom(CustomResource { group: None, must_be_plural: true, .. }) = resource {
            let error = node.error("a team must write a resource in full, so that constraints can tell which it is");
            self.report.forbid(error.help("write its plural and its group, as in `rollouts.argoproj.io`"));
        }
        Ok(resource)
    }

    fn kubernetes_name(&self, node: &Node, by: &[String]) -> Parsed<Template> {
        let template = node.template_of(by)?;
        let harmless = Labels::new(by.iter().map(|label| (label.as_str(), "x")));
        if harmless.is_ok_and(|labels| fill(&template, &labels).is_err()) {
            self.report.forbid(node.error("this is not a Kubernetes name"));
        }
        Ok(template)
    }
}
