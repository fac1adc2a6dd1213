//! The functions of the `.rhai` files, and the check that every call has a function to go to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rhai::{AST, Engine, Module, ScriptFuncDef, ScriptFuncPayload};

use super::analysis::{Analysis, Call};
use super::{Source, calendar, canonical, catalog, rewrite};
use crate::diagnostic::{Diagnostic, Report, SourceFile, Span, closest};

#[derive(Default)]
pub struct Library {
    /// By name, then by the number of parameters.
    functions: BTreeMap<String, BTreeMap<usize, Function>>,
    /// A file did not parse, so a function that seems to be missing may be in it.
    incomplete: bool,
}

pub struct Function {
    pub canonical: String,
    pub analysis: Analysis,
    span: Span,
}

impl Library {
    pub fn compile(engine: &Engine, files: &[Arc<SourceFile>], report: &Report) -> (Library, Arc<Module>) {
        let mut library = Library::default();
        let mut merged = AST::empty();
        for file in files {
            match library.add(engine, file, report) {
                Some(ast) => drop(merged.combine(ast)),
                None => library.incomplete = true,
            }
        }
        for function in library.functions.values().flat_map(BTreeMap::values) {
            library.check(&function.analysis, &AST::empty(), report);
            for mention in &function.analysis.mentions {
                let error = Diagnostic::error(&mention.span, format!("unknown variable `{}`", mention.name));
                report.add(error.help("a function sees only its arguments; pass metrics and parameters in"));
            }
        }
        (library, merged.shared_lib().clone())
    }

    fn add(&mut self, engine: &Engine, file: &Arc<SourceFile>, report: &Report) -> Option<AST> {
        let whole = Span::new(file, 0..file.text.len());
        let source = Source::new(&file.text, &whole);
        let ast = report.keep(source.parse(engine, &file.text))?;
        if let Some(statement) = ast.statements().iter().find(|statement| !statement.is_noop()) {
            let error = Diagnostic::error(&source.word_at(statement.position()), "a .rhai file holds only functions");
            report.add(error.help("this would never run; make a constant a function, or put it under `parameters`"));
        }
        let mut edits = Vec::new();
        for definition in ast.iter_fn_def() {
            let mut function = Function::new(engine, definition, &source);
            edits.append(&mut function.analysis.edits);
            let span = function.span.clone();
            let overloads = self.functions.entry(definition.name.to_string()).or_default();
            if let Some(first) = overloads.insert(definition.params.len(), function).filter(|_| !is_closure(definition))
            {
                let error = Diagnostic::error(&span, format!("function `{}` is defined twice", definition.name));
                report.add(error.related(&first.span, "first defined here"));
            }
        }
        report.keep(source.parse(engine, &rewrite::apply(&file.text, &edits)))
    }

    /// Reports the calls that must fail, and says whether there were none. `own` may define functions too.
    pub fn check(&self, analysis: &Analysis, own: &AST, report: &Report) -> bool {
        let assigned = |span: &Span| {
            Diagnostic::error(span, "this name cannot be assigned to")
                .help("compare with `==`, or declare a variable with `let`")
        };
        let faults: Vec<Diagnostic> = analysis
            .calls
            .iter()
            .filter_map(|call| self.fault(call, own))
            .chain(analysis.assigned.iter().map(assigned))
            .collect();
        let sound = faults.is_empty();
        faults.into_iter().for_each(|fault| report.add(fault));
        sound && !self.incomplete
    }

    fn fault(&self, call: &Call, own: &AST) -> Option<Diagnostic> {
        let Call { name, arguments, span, .. } = call;
        let receiver = usize::from(call.is_method);
        let mut scripted: BTreeSet<usize> =
            self.functions.get(name).into_iter().flat_map(|f| f.keys().copied()).collect();
        scripted.extend(own.iter_functions().filter(|f| f.name == name).map(|f| f.params.len()));
        let native = catalog::ARITIES.get(name.as_str());
        if scripted.contains(arguments) {
            return None;
        }
        if native.is_some_and(|arities| arities.contains(&(arguments + receiver))) {
            let zone = call
                .literal
                .as_ref()
                .filter(|zone| call.reads_time() && name != "Fn" && calendar::ZONES.get(zone).is_err())?;
            let zones: Vec<String> = calendar::ZONES.available().map(|zone| zone.to_string()).collect();
            let error = Diagnostic::error(span, format!("unknown time zone `{zone}`"));
            return Some(
                error.help("use an IANA name such as Europe/Berlin").suggest(zone, zones.iter().map(|zone| &**zone)),
            );
        }
        if call.is_method && scripted.contains(&(arguments + 1)) {
            let error = Diagnostic::error(span, format!("`{name}` is not a method"));
            return Some(error.help(format!("write `{name}(x)`, not `x.{name}()`")));
        }
        let native = native.into_iter().flatten().filter_map(|arity| arity.checked_sub(receiver));
        let taken: Vec<String> = native.chain(scripted).map(|count| count.to_string()).collect();
        if !taken.is_empty() {
            let message = format!("`{name}` takes {} argument(s), not {arguments}", taken.join(" or "));
            return Some(Diagnostic::error(span, message));
        }
        let known = catalog::ARITIES.keys().chain(self.functions.keys()).map(|name| &**name);
        let help = match name.as_str() {
            "sleep" | "timestamp" | "now" | "open_file" => "scripts have no clock, files or network".into(),
            "avg" | "average" => "did you mean `mean`?".into(),
            _ => closest(name, known)
                .map_or("`trimtab functions` lists them all".into(), |near| format!("did you mean `{near}`?")),
        };
        (!self.incomplete).then(|| Diagnostic::error(span, format!("unknown function `{name}`")).help(help))
    }

    /// The functions that a script can come to run, in a fixed order.
    pub fn reached_from(&self, analysis: &Analysis) -> Vec<&Function> {
        let (mut reached, mut seen) = (Vec::new(), BTreeSet::new());
        let mut pending: Vec<&Call> = analysis.calls.iter().collect();
        while let Some(call) = pending.pop() {
            let name = call.pointee().unwrap_or(&call.name);
            for function in
                self.functions.get(name).filter(|_| seen.insert(name)).into_iter().flat_map(BTreeMap::values)
            {
                pending.extend(&function.analysis.calls);
                reached.push(function);
            }
        }
        reached
    }
}

impl Function {
    fn new(engine: &Engine, definition: &ScriptFuncDef, source: &Source) -> Function {
        let ScriptFuncPayload::Statements(body) = &definition.body;
        let (start, end) = (source.offset(body.span().start()), source.offset(body.span().end()));
        let text = source.text.get(start..=end).unwrap_or(source.text);
        // A closure's text is part of the function around it.
        let canonical = match is_closure(definition) {
            true => String::new(),
            false => canonical(engine, &format!("fn {}({}) {text}", definition.name, definition.params.join(","))),
        };
        let name_at = source.text[..start].rfind("fn ").map_or(start, |at| at + "fn ".len());
        let span = source.place(name_at..name_at + definition.name.len());
        Function { canonical, analysis: Analysis::of_function(definition, source), span }
    }
}

fn is_closure(definition: &ScriptFuncDef) -> bool {
    definition.name.contains('$')
}
