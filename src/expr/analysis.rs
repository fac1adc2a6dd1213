//! What a script reads and calls, found without running it.

use std::sync::LazyLock;

use regex::Regex;
use rhai::{AST, ASTNode, Expr, FnCallExpr, ImmutableString, Position, ScriptFuncDef, ScriptFuncPayload, Stmt};

use super::rewrite::{self, Edit};
use super::{Source, calendar};
use crate::diagnostic::Span;

/// A name with dots, and the `(` that makes its last part a method.
static DOTTED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^(\w+(?:\.\w+)+)(\s*\()?").ok());
/// The end of a `switch` case such as `2.0`, which only a float would match.
static FLOAT_CASE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d(\.0+)\s*(=>|\|[^|]|if\b)").ok());

/// Methods that take a closure and leave their array as it is.
const READ_ONLY: [&str; 11] =
    ["map", "filter", "some", "all", "find", "find_map", "index_of", "reduce", "reduce_rev", "order", "order_by"];

/// A name that a script reads and does not define.
#[derive(Clone, Debug)]
pub struct Mention {
    pub name: String,
    /// What the script knows it as.
    pub variable: String,
    pub span: Span,
    /// Whether it stands only in operands of `||` and `&&`, where the other side may settle the result without it.
    pub is_optional: bool,
}

#[derive(Debug)]
pub struct Call {
    pub name: String,
    /// Without the receiver of a method.
    pub arguments: usize,
    pub is_method: bool,
    /// The first argument, where it is literal text.
    pub literal: Option<String>,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub mentions: Vec<Mention>,
    pub calls: Vec<Call>,
    /// Where it assigns to a name that it does not define.
    pub assigned: Vec<Span>,
    pub edits: Vec<Edit>,
    pub has_or: bool,
}

impl Analysis {
    pub(super) fn of_expression(ast: &AST, source: &Source, given: &[&str]) -> Analysis {
        let mut walker = Walker { analysis: Analysis::default(), source, given, parameters: &[] };
        walker.walk(ast.statements());
        ast.iter_fn_def().for_each(|function| walker.walk_function(function));
        walker.analysis
    }

    pub(super) fn of_function(function: &ScriptFuncDef, source: &Source) -> Analysis {
        let mut walker = Walker { analysis: Analysis::default(), source, given: &[], parameters: &[] };
        walker.walk_function(function);
        walker.analysis
    }

    pub fn reads_time(&self) -> bool {
        self.calls.iter().any(Call::reads_time)
    }
}

impl Call {
    pub fn reads_time(&self) -> bool {
        calendar::FUNCTIONS.iter().any(|(name, ..)| *name == self.name || Some(*name) == self.pointee())
    }

    /// The function that `Fn("name")` points to.
    pub fn pointee(&self) -> Option<&str> {
        self.literal.as_deref().filter(|_| self.name == "Fn")
    }
}

struct Walker<'a> {
    analysis: Analysis,
    source: &'a Source<'a>,
    given: &'a [&'a str],
    /// Of the function being walked. For a closure they include what it captures.
    parameters: &'a [ImmutableString],
}

impl<'a> Walker<'a> {
    fn walk(&mut self, statements: &[Stmt]) {
        for statement in statements {
            statement.walk(&mut Vec::new(), &mut |path| self.visit(path));
        }
    }

    fn walk_function(&mut self, function: &'a ScriptFuncDef) {
        let ScriptFuncPayload::Statements(body) = &function.body;
        self.parameters = &function.params;
        self.walk(body.statements());
    }

    fn visit(&mut self, path: &[ASTNode]) -> bool {
        match path.last() {
            // The parser gives an index to every variable that is declared.
            Some(ASTNode::Expr(Expr::Variable(variable, None, at))) if variable.0.is_none() => {
                let is_logic = |node: &ASTNode| matches!(node, ASTNode::Expr(Expr::And(..) | Expr::Or(..)));
                self.mention(&variable.1, *at, path.iter().any(is_logic))
            }
            Some(ASTNode::Expr(Expr::Or(..))) => self.analysis.has_or = true,
            Some(ASTNode::Expr(Expr::FnCall(call, at)) | ASTNode::Stmt(Stmt::FnCall(call, at))) => {
                self.call(call, *at, false)
            }
            Some(ASTNode::Expr(Expr::MethodCall(call, at))) => self.call(call, *at, true),
            Some(ASTNode::Expr(Expr::Dot(chain, ..))) => {
                let first =
                    if let Expr::Dot(rest, ..) | Expr::Index(rest, ..) = &chain.rhs { &rest.lhs } else { &chain.rhs };
                if let (Expr::Variable(variable, _, at), Expr::MethodCall(call, _)) = (&chain.lhs, first)
                    && READ_ONLY.contains(&call.name.as_str())
                    && call.args.iter().any(|argument| matches!(argument, Expr::Stmt(_)))
                {
                    self.analysis.edits.push(Edit::copy(self.source.offset(*at), &variable.1));
                }
            }
            Some(ASTNode::Expr(Expr::Index(_, _, at))) => {
                let start = self.source.offset(*at);
                let bracket = self.source.text[start..].find('[').filter(|&skipped| skipped <= "?".len());
                self.analysis.edits.extend(bracket.map(|skipped| Edit::index(start + skipped + 1)));
            }
            Some(ASTNode::Stmt(Stmt::Switch(_, at))) => {
                let start = self.source.offset(*at);
                let rest = &self.source.text[start..];
                if rest.starts_with("switch") {
                    let fractions =
                        FLOAT_CASE.iter().flat_map(|case| case.captures_iter(rest)).filter_map(|case| case.get(1));
                    self.analysis
                        .edits
                        .extend(fractions.map(|fraction| Edit::remove(start + fraction.start(), fraction.len())));
                    self.analysis.edits.push(Edit::switch(start + "switch".len()));
                }
            }
            Some(ASTNode::Stmt(Stmt::Assignment(assignment))) => {
                if let Expr::Variable(variable, None, at) = &assignment.1.lhs
                    && variable.0.is_none()
                    && !self.parameters.contains(&variable.1)
                    && variable.1 != "values"
                {
                    self.analysis.assigned.push(self.source.word_at(*at));
                }
            }
            // Rhai's own walk leaves these out.
            Some(ASTNode::Stmt(Stmt::BreakLoop(Some(value), ..))) => {
                value.walk(&mut Vec::new(), &mut |path: &[ASTNode]| self.visit(path));
            }
            Some(ASTNode::Expr(Expr::DynamicConstant(constant, at))) => {
                if let Some(closure) = constant.read_lock::<rhai::FnPtr>() {
                    let (name, span) = (Some(closure.fn_name().into()), self.source.word_at(*at));
                    self.analysis.calls.push(Call {
                        name: "Fn".into(),
                        arguments: 1,
                        is_method: false,
                        literal: name,
                        span,
                    });
                }
            }
            _ => {}
        }
        true
    }

    fn mention(&mut self, word: &str, at: Position, is_optional: bool) {
        let is_free_outside = self.analysis.mentions.iter().any(|mention| mention.name.split('.').next() == Some(word));
        if self.parameters.iter().any(|parameter| parameter == word) && !is_free_outside {
            return;
        }
        let start = self.source.offset(at);
        let dotted = DOTTED.as_ref().and_then(|dotted| dotted.captures(&self.source.text[start..]));
        let name = match dotted.as_ref().and_then(|found| Some((found.get(1)?.as_str(), found.get(2).is_some()))) {
            Some((name, _)) if self.given.contains(&word) || name.split('.').next() != Some(word) => word,
            Some((name, true)) => name.rsplit_once('.').map_or(name, |(receiver, _)| receiver),
            Some((name, false)) => name,
            None => word,
        };
        if name != word {
            self.analysis.edits.push(Edit::dotted(start, name));
        }
        match self.analysis.mentions.iter_mut().find(|mention| mention.name == name) {
            Some(known) => known.is_optional &= is_optional,
            None => {
                let (variable, span) = (rewrite::variable(name), self.source.place(start..start + name.len()));
                self.analysis.mentions.push(Mention { name: name.into(), variable, span, is_optional });
            }
        }
    }

    fn call(&mut self, call: &FnCallExpr, at: Position, is_method: bool) {
        if call.op_token.is_none() {
            let literal = match call.args.first() {
                Some(Expr::StringConstant(text, _)) => Some(text.to_string()),
                _ => None,
            };
            let span = self.source.word_at(at);
            self.analysis.calls.push(Call {
                name: call.name.to_string(),
                arguments: call.args.len(),
                is_method,
                literal,
                span,
            });
        }
    }
}
