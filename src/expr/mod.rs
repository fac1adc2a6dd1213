//! The Rhai sandbox. No other module names Rhai.

mod allocator;
mod analysis;
mod arrays;
mod calendar;
mod captures;
mod catalog;
mod chains;
mod costs;
mod cron;
mod edits;
mod failure;
mod guards;
mod json;
mod library;
mod meter;
mod numbers;
mod ordering;
mod plain;
mod printing;
mod prints;
mod rewrite;
mod scope;
mod sizes;
mod source;
mod sums;
mod switches;
mod texts;
mod tokens;
mod traps;
mod trend;
mod uncertain;

use std::any::TypeId;
use std::sync::{Arc, LazyLock};

use rhai::packages::{self, Package};
use rhai::{AST, Dynamic, Engine, EvalAltResult, FuncRegistration, Module, OptimizationLevel, RhaiFunc};

pub use analysis::Mention;
pub use catalog::definitions;
pub use failure::Failure;
pub use plain::{Plain, Scalar};
pub use prints::{Printed, with_prints};
pub use scope::{Output, Scope};
pub use sums::Summands;

use self::analysis::Analysis;
use self::library::Library;
use self::source::{Origin, Source};
use crate::diagnostic::{Report, SourceFile, Span};
use crate::fingerprint::Fingerprint;

/// The stack that a thread needs to run a script at its limits of depth and size.
pub const STACK_SIZE: usize = 64 << 20;

type Fallible<T> = Result<T, Box<EvalAltResult>>;

/// Everything native that a script can call. Rhai's core package, with `sleep` and `exit`, is left out.
static NATIVE: LazyLock<Arc<Module>> = LazyLock::new(|| {
    // What Rhai's caches allocate depends on its hashes, and is charged. This fails only if the seed is set already.
    let _ = rhai::config::hashing::set_hashing_seed(Some([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344]));
    let mut module = Module::new();
    packages::ArithmeticPackage::init(&mut module);
    packages::LogicPackage::init(&mut module);
    packages::BasicMathPackage::init(&mut module);
    packages::BasicStringPackage::init(&mut module);
    packages::MoreStringPackage::init(&mut module);
    packages::BasicIteratorPackage::init(&mut module);
    packages::BasicFnPackage::init(&mut module);
    packages::BasicArrayPackage::init(&mut module);
    packages::BasicMapPackage::init(&mut module);
    // Otherwise each call searches all these functions in turn.
    module.register_lazy_functions();
    costs::wrap(&mut module);
    // Those that follow charge for their own work, and replace those above that take the same types.
    numbers::register(&mut module);
    texts::register(&mut module);
    printing::register(&mut module);
    captures::register(&mut module);
    arrays::register(&mut module);
    calendar::register(&mut module);
    switches::register(&mut module);
    trend::register(&mut module);
    rewrite::register(&mut module);
    module.into()
});

/// Starts the registration of a function, with its entry in the catalog. `signature` ends in the type returned.
fn documented(name: &str, signature: &[&str], description: &str) -> FuncRegistration {
    FuncRegistration::new(name).with_params_info(signature).with_comments([format!("/// {description}")])
}

fn type_of<T: 'static>() -> TypeId {
    TypeId::of::<T>()
}

/// Registers a function for types that are listed at run time. Rhai does not keep it from changing a constant.
fn register_raw(
    module: &mut Module,
    entry: FuncRegistration,
    types: &[TypeId],
    function: impl Fn(&mut [&mut Dynamic]) -> Fallible<Dynamic> + Send + Sync + 'static,
) {
    let func = Arc::new(move |_: Option<rhai::NativeCallContext>, arguments: &mut [&mut Dynamic]| function(arguments));
    entry.set_into_module_raw(
        module,
        types,
        RhaiFunc::Method { func, has_context: false, is_pure: true, is_volatile: true },
    );
}

/// Rhai's limits on sizes stay off, since it would walk a whole array whenever that changes. The meter has their job.
fn engine() -> Engine {
    let native = NATIVE.clone();
    let mut engine = Engine::new_raw();
    engine
        .register_global_module(native)
        // Both would go around the strict operators.
        .set_fast_operators(false)
        .set_optimization_level(OptimizationLevel::None)
        .set_fail_on_invalid_map_property(true)
        .disable_symbol("eval")
        .on_print(prints::note)
        .on_debug(|text, _, _| prints::note(text))
        .on_progress(|_| meter::step())
        .set_max_variables(1_000)
        .set_max_call_levels(32)
        .set_max_expr_depths(128, 128)
        // Its cache sits behind a lock that streams would wait on.
        .set_max_strings_interned(0);
    rewrite::allow_operators(&mut engine);
    engine
}

/// One for scripts that call functions or make closures.
#[allow(deprecated, reason = "Rhai marks its volatile hooks so")]
fn engine_for_calls() -> Engine {
    let mut engine = engine();
    engine.on_var(|name, _, context| captures::on_variable(name, context));
    engine.on_missing_function(|_, arguments, _, _| {
        // Rhai has tried each way to take some of the arguments as being of any type.
        meter::charge((1 << arguments.len().min(16)) / 8);
        Ok(None)
    });
    engine
}

/// Compiles expressions, with the functions of some `.rhai` files at hand.
#[derive(Clone)]
pub struct Sandbox(Arc<Engines>);

struct Engines {
    /// Saves a hook on every variable, for the many scripts that have only operators.
    without_calls: Engine,
    exact: Engine,
    /// Also takes numbers that are known only within bounds.
    uncertain: Engine,
    library: Library,
}

/// A compiled expression.
#[derive(Debug)]
pub struct Script {
    ast: AST,
    /// It runs with the functions that it was compiled with.
    sandbox: Sandbox,
    origin: Origin,
    /// The names that it reads and does not define, each once.
    pub mentions: Vec<Mention>,
    pub reads_time: bool,
    pub has_or: bool,
    /// Whether it, or a function that it calls, makes a closure that captures.
    captures: bool,
    /// A closure counts as a call.
    has_calls: bool,
    /// Whether it calls a function that is written in Rhai.
    calls_scripts: bool,
    /// Covers the script functions that it calls, and ignores comments and spacing.
    pub fingerprint: Fingerprint,
}

impl Sandbox {
    pub fn new(files: &[Arc<SourceFile>], report: &Report) -> Sandbox {
        Sandbox::with_library(Library::default(), files, report)
    }

    /// One that has the functions of these files too. They cannot replace any that this one has.
    pub fn extended(&self, files: &[Arc<SourceFile>], report: &Report) -> Sandbox {
        if files.is_empty() { self.clone() } else { Sandbox::with_library(self.0.library.clone(), files, report) }
    }

    fn with_library(mut library: Library, files: &[Arc<SourceFile>], report: &Report) -> Sandbox {
        let mut exact = engine_for_calls();
        let mut uncertain = engine_for_calls();
        uncertain.register_global_module(uncertain::FUNCTIONS.clone());
        library.add_files(&exact, files, report);
        for engine in [&mut exact, &mut uncertain] {
            for module in &library.modules {
                engine.register_global_module(module.clone());
            }
        }
        Sandbox(Arc::new(Engines { without_calls: engine(), exact, uncertain, library }))
    }

    /// Compiles `text`, which stands at `span`. The `given` names are variables, so a dot after one reads a property.
    pub fn compile(&self, text: &str, span: &Span, given: &[&str], report: &Report) -> Option<Script> {
        let Engines { exact, library, .. } = &*self.0;
        let source = Source::new(text, span);
        let ast = source.parse_as_written(exact, report)?;
        let analysis = source.analyse(report, || Analysis::of_expression(&ast, &source, given))?;
        library.check_own_functions(&ast, &source, report);
        let sound = library.check(&analysis, &ast, report);
        let ast = source.parse_edited(exact, ast, &analysis.edits, report)?;
        if !sound {
            return None;
        }
        let reached = library.reached_from(&analysis);
        let parts =
            std::iter::once(canonical(exact, text)).chain(reached.iter().map(|function| function.canonical.clone()));
        Some(Script {
            calls_scripts: !reached.is_empty() || ast.has_functions(),
            ast,
            sandbox: self.clone(),
            origin: Origin::new(text, span),
            reads_time: analysis.reads_time() || reached.iter().any(|function| function.analysis.reads_time()),
            captures: analysis.captures || reached.iter().any(|function| function.analysis.captures),
            has_calls: !analysis.calls.is_empty(),
            has_or: analysis.has_or,
            fingerprint: Fingerprint::of(parts),
            mentions: analysis.mentions,
        })
    }
}

impl Script {
    pub fn text(&self) -> &str {
        self.origin.text.trim()
    }

    /// The file and line that it starts on.
    pub fn place(&self) -> String {
        self.origin.place(rhai::Position::START)
    }

    /// What it adds up, if it does nothing else.
    pub fn summands(&self) -> Option<Summands> {
        sums::summands(&self.ast)
    }
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Sandbox")
    }
}

/// A script without its comments and spacing.
fn canonical(engine: &Engine, text: &str) -> String {
    engine.compact_script(text).unwrap_or_else(|_| text.into())
}

#[cfg(test)]
mod tests;
