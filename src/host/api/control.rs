//! Steering policies by hand: `pause`, `set`, `resume`, `silence`, `unsilence` and `forget`.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Request, State};
use serde_json::{Value, json};

use super::options::{Options, Parameters};
use super::refusal::Refusal;
use super::state::Api;
use crate::control::{Control, Forgetting, Terms, Verb};
use crate::decision::Decision;
use crate::host::now;
use crate::metrics::{Labels, Name, unquote};
use crate::node::{Node, Receipt, Rejection};
use crate::policy::Kind;
use crate::time::Duration;
use crate::views::{self, Subject};

const LONGEST_REASON: usize = 200;
const LONGEST_LABELS: usize = 1_000;

type Answer = Result<Json<Value>, Refusal>;

/// A control takes its terms in the query. Ignored in a body, a `for` would make a pause endless.
pub struct NoBody;

impl FromRequest<Api> for NoBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Api) -> Result<NoBody, Refusal> {
        match Bytes::from_request(request, api).await.as_deref().map(<[u8]>::trim_ascii) {
            Ok(b"" | b"{}") => Ok(NoBody),
            Ok(_) | Err(_) => Err(Refusal::bad("this takes no body; give its parameters in the query")),
        }
    }
}

pub async fn pause(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    let options = Options::new(&parameters, &["for", "reason"])?;
    order(&api, &name, Verb::Pause, &options).await
}

pub async fn set(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    let options = Options::new(&parameters, &["size", "for", "label", "reason"])?;
    let size = options.get("size")?.ok_or_else(|| Refusal::bad("it needs a `size`"))?;
    order(&api, &name, Verb::Set(size), &options).await
}

pub async fn resume(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    let options = Options::new(&parameters, &["only", "label", "reason"])?;
    order(&api, &name, Verb::Resume(options.get("only")?), &options).await
}

pub async fn silence(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    order(&api, &name, Verb::Silence, &Options::new(&parameters, &["for", "label", "reason"])?).await
}

pub async fn unsilence(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    order(&api, &name, Verb::Unsilence, &Options::new(&parameters, &["label", "reason"])?).await
}

async fn order(api: &Api, name: &str, verb: Verb, options: &Options<'_>) -> Answer {
    let terms = terms(options)?;
    api.leads()?;
    let loaded = api.host.loaded();
    let policy = views::steered(&loaded.policies, name, verb)?;
    let control = Control { kind: policy.kind, name: policy.common.name.clone(), verb, terms };
    let (before, _) = api.state_of(control.kind, &control.name)?;
    let notes = views::vet(&before, &control)?;
    let decisions = carry_out(api, |node| node.control(control.clone())).await?;
    let mut answer =
        json!({"name": control.name, "message": control.to_string(), "notes": notes, "decisions": decisions});
    if control.kind == Kind::Target {
        let (after, index) = api.state_of(control.kind, &control.name)?;
        answer["paused"] = after.targets[index].overrides.pause.is_some().into();
    }
    Ok(Json(answer))
}

pub async fn forget(State(api): State<Api>, Path(name): Path<String>, parameters: Parameters, _: NoBody) -> Answer {
    let options = Options::new(&parameters, &["label", "reason"])?;
    let policies = api.host.loaded().policies.clone();
    let (kind, name) = match views::resolve_subject(&policies, &name)? {
        Subject::Policy(policy) => (Some(policy.kind), policy.common.name.clone()),
        Subject::Metric(metric) => (None, policies[metric].name.clone()),
    };
    let order = Forgetting { time: now(), kind, name, labels: labels(&options)?, reason: reason(&options)? };
    let decisions = carry_out(&api, |node| node.forget(order.clone())).await?;
    if decisions.is_empty() {
        let Forgetting { name, labels, .. } = &order;
        let which = if labels.is_empty() { "without labels; name some".into() } else { format!("with {labels}") };
        return Err(Refusal::conflict(format!(
            "nothing was forgotten: `{name}` misses no series {which}. One that was heard lately stays, so try again \
             in a minute, or once its `max_age` has passed. So does one whose source is failing, until that is taken \
             out of the policies"
        )));
    }
    Ok(Json(json!({"name": order.name, "message": order.to_string(), "notes": [], "decisions": decisions})))
}

/// Gives the decisions that came of it, once it would survive a restart or a takeover.
async fn carry_out(
    api: &Api,
    give: impl FnOnce(&mut Node) -> Result<Receipt, Rejection>,
) -> Result<Vec<Decision>, Refusal> {
    let receipt = api.host.with_node(give)?;
    let outcome = api.host.redeem(receipt).await;
    let decisions = api.host.with_node(|node| node.take_decisions(receipt));
    outcome.map(|()| decisions).map_err(Refusal::of_control)
}

fn terms(options: &Options) -> Result<Terms, Refusal> {
    let duration = options.text("for").map(str::parse::<Duration>).transpose().map_err(Refusal::bad)?;
    if duration == Some(Duration::ZERO) {
        return Err(Refusal::bad("`for` must be longer than 0"));
    }
    let (now, labels) = (now(), labels(options)?);
    Ok(Terms { labels, since: Some(now), until: duration.map(|duration| now + duration), reason: reason(options)? })
}

/// A value may stand in quotes, as the pages print it. An empty one would be no label at all, and so cover everything.
fn labels(options: &Options) -> Result<Labels, Refusal> {
    let mut pairs = Vec::new();
    for text in options.all("label") {
        let text = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
        let (name, value) = text.split_once('=').ok_or_else(|| Refusal::bad("a `label` is NAME=VALUE"))?;
        let value = match unquote(value) {
            Some((unquoted, "")) => unquoted,
            Some(_) => return Err(Refusal::bad(format!("`{text}` is not one label; give each on its own"))),
            None => value.into(),
        };
        if value.is_empty() {
            return Err(Refusal::bad(format!("the label `{name}` has no value")));
        }
        pairs.push((name.trim(), value));
    }
    let labels = Labels::new(pairs.iter().map(|(name, value)| (*name, &**value))).map_err(Refusal::bad)?;
    if labels.to_string().len() > LONGEST_LABELS {
        return Err(Refusal::bad(format!("the labels of a control take at most {LONGEST_LABELS} bytes")));
    }
    Ok(labels)
}

/// It goes into logs, terminals and the Lease, so it is one short line.
pub(super) fn reason(options: &Options) -> Result<Option<Name>, Refusal> {
    let Some(reason) = options.text("reason").map(str::trim).filter(|reason| !reason.is_empty()) else {
        return Ok(None);
    };
    if reason.chars().count() > LONGEST_REASON || reason.contains(char::is_control) {
        return Err(Refusal::bad(format!("a `reason` is one line of at most {LONGEST_REASON} characters")));
    }
    Ok(Some(reason.into()))
}
