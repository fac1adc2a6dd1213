//! Runs an expression that is only arithmetic and comparisons without Rhai, with the operators that Rhai calls.
//!
//! It only ever gives a result. Where there is none, as in a division by zero, Rhai runs the script and says why.

use std::cmp::Ordering;

use rhai::{ASTFlags, Expr, FnCallExpr, Stmt};

use super::Script;
use super::numbers::{COMPARISONS, FUNCTIONS, OPERATORS, Operator, clamp, finite};
use crate::number;

/// What a name stands for, or an expression gives. A float is finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(i64),
    Float(f64),
    Bool(bool),
}

impl Scalar {
    #[inline]
    pub fn number(self) -> Option<f64> {
        match self {
            Scalar::Int(whole) => Some(whole as f64),
            Scalar::Float(number) => Some(number),
            Scalar::Bool(_) => None,
        }
    }

    #[inline]
    pub fn truth(self) -> Option<bool> {
        let Scalar::Bool(holds) = self else { return None };
        Some(holds)
    }

    /// Both as integers, if both are.
    #[inline]
    fn integers(self, other: Scalar) -> Option<(i64, i64)> {
        let (Scalar::Int(a), Scalar::Int(b)) = (self, other) else { return None };
        Some((a, b))
    }
}

#[derive(Debug)]
pub struct Plain(Step);

#[derive(Debug)]
enum Step {
    Constant(Scalar),
    /// By its position among the inputs.
    Input(usize),
    Call(Function, Box<[Step]>),
    /// `||` settles at the first `true`, and `&&` at the first `false`.
    Until(bool, Box<[Step]>),
    /// A condition, and what it gives if that holds and if not.
    Choice(Box<[Step; 3]>),
}

#[derive(Clone, Copy, Debug)]
enum Function {
    Operator(&'static Operator),
    Comparison(fn(Ordering) -> bool),
    OfANumber(fn(f64) -> f64),
    Min,
    Max,
    Clamp,
    Negate,
    Abs,
    Not,
}

impl Script {
    /// None if it does more. `input` gives the position of a variable among the inputs, if it is one.
    pub fn plain(&self, input: &dyn Fn(&str) -> Option<usize>) -> Option<Plain> {
        if self.calls_scripts { None } else { of_block(self.ast.statements(), input).map(Plain) }
    }
}

impl Plain {
    pub fn constant(number: f64) -> Plain {
        Plain(Step::Constant(Scalar::Float(number)))
    }

    /// How many steps it has.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    #[inline]
    pub fn run(&self, inputs: &[Scalar]) -> Option<Scalar> {
        self.0.run(inputs)
    }
}

impl Step {
    fn size(&self) -> usize {
        let parts = match self {
            Step::Constant(_) | Step::Input(_) => &[][..],
            Step::Call(_, parts) | Step::Until(_, parts) => parts,
            Step::Choice(parts) => &parts[..],
        };
        1 + parts.iter().map(Step::size).sum::<usize>()
    }

    #[inline]
    fn run(&self, inputs: &[Scalar]) -> Option<Scalar> {
        match self {
            Step::Constant(constant) => Some(*constant),
            Step::Input(position) => inputs.get(*position).copied(),
            Step::Call(function, arguments) => function.call(arguments, inputs),
            Step::Until(settles, operands) => until(*settles, operands, inputs).map(Scalar::Bool),
            Step::Choice(parts) => choose(parts, inputs),
        }
    }
}

fn until(settles: bool, operands: &[Step], inputs: &[Scalar]) -> Option<bool> {
    for operand in operands {
        if operand.run(inputs)?.truth()? == settles {
            return Some(settles);
        }
    }
    Some(!settles)
}

fn choose([condition, then, otherwise]: &[Step; 3], inputs: &[Scalar]) -> Option<Scalar> {
    if condition.run(inputs)?.truth()? { then.run(inputs) } else { otherwise.run(inputs) }
}

impl Function {
    fn named(name: &str, arguments: usize) -> Option<Function> {
        match (name, arguments) {
            ("-", 1) => Some(Function::Negate),
            ("abs", 1) => Some(Function::Abs),
            ("!", 1) => Some(Function::Not),
            ("min", 2) => Some(Function::Min),
            ("max", 2) => Some(Function::Max),
            ("clamp", 3) => Some(Function::Clamp),
            (_, 1) => FUNCTIONS.iter().find(|(own, ..)| *own == name).map(|&(_, of, _)| Function::OfANumber(of)),
            (_, 2) => {
                let operator = OPERATORS.iter().find(|operator| operator.name == name).map(Function::Operator);
                operator
                    .or(COMPARISONS.iter().find(|(own, _)| *own == name).map(|&(_, test)| Function::Comparison(test)))
            }
            _ => None,
        }
    }

    fn call(self, arguments: &[Step], inputs: &[Scalar]) -> Option<Scalar> {
        let argument = |position: usize| arguments.get(position)?.run(inputs);
        let a = argument(0)?;
        let either = |of_integers: fn(i64, i64) -> i64, of_floats: fn(f64, f64) -> f64| {
            let b = argument(1)?;
            Some(match a.integers(b) {
                Some((a, b)) => Scalar::Int(of_integers(a, b)),
                None => Scalar::Float(of_floats(a.number()?, b.number()?)),
            })
        };
        match (self, a) {
            (Function::Operator(operator), _) => {
                let b = argument(1)?;
                match a.integers(b).and_then(|(a, b)| (operator.exact)(a, b)) {
                    Some(whole) => Some(Scalar::Int(whole)),
                    None => (operator.on_floats)(a.number()?, b.number()?).ok().map(Scalar::Float),
                }
            }
            (Function::Comparison(test), _) => {
                let b = argument(1)?;
                Some(Scalar::Bool(test(match a.integers(b) {
                    Some((a, b)) => a.cmp(&b),
                    None => number::compare(a.number()?, b.number()?),
                })))
            }
            (Function::OfANumber(function), _) => finite(function(a.number()?)).ok().map(Scalar::Float),
            (Function::Min, _) => either(i64::min, f64::min),
            (Function::Max, _) => either(i64::max, f64::max),
            (Function::Clamp, _) => {
                Some(Scalar::Float(clamp(a.number()?, argument(1)?.number()?, argument(2)?.number()?)))
            }
            (Function::Negate, Scalar::Int(whole)) => whole.checked_neg().map(Scalar::Int),
            (Function::Negate, _) => Some(Scalar::Float(-a.number()?)),
            (Function::Abs, Scalar::Int(whole)) => whole.checked_abs().map(Scalar::Int),
            (Function::Abs, _) => Some(Scalar::Float(a.number()?.abs())),
            (Function::Not, _) => Some(Scalar::Bool(!a.truth()?)),
        }
    }
}

type Inputs<'a> = &'a dyn Fn(&str) -> Option<usize>;

fn of_block(statements: &[Stmt], input: Inputs) -> Option<Step> {
    match statements {
        [Stmt::Expr(expression)] => of_expression(expression, input),
        [Stmt::FnCall(call, _)] => of_call(None, call, input),
        [Stmt::Block(block)] => of_block(block.statements(), input),
        [Stmt::If(flow, _)] => {
            let [then, otherwise] = [&flow.body, &flow.branch].map(|block| of_block(block.statements(), input));
            Some(Step::Choice([of_expression(&flow.expr, input)?, then?, otherwise?].into()))
        }
        _ => None,
    }
}

fn of_expression(expression: &Expr, input: Inputs) -> Option<Step> {
    let all = |operands: &[Expr]| operands.iter().map(|operand| of_expression(operand, input)).collect::<Option<_>>();
    match expression {
        Expr::BoolConstant(holds, _) => Some(Step::Constant(Scalar::Bool(*holds))),
        Expr::IntegerConstant(whole, _) => Some(Step::Constant(Scalar::Int(*whole))),
        Expr::FloatConstant(number, _) => Some(Step::Constant(Scalar::Float(finite(**number).ok()?))),
        Expr::Variable(variable, ..) => input(&variable.1).map(Step::Input),
        Expr::FnCall(call, _) => of_call(None, call, input),
        Expr::Dot(dot, ASTFlags::NONE | ASTFlags::BREAK, _) => {
            let Expr::MethodCall(call, _) = &dot.rhs else { return None };
            of_call(Some(&dot.lhs), call, input)
        }
        Expr::Stmt(block) => of_block(block.statements(), input),
        Expr::And(operands, _) => Some(Step::Until(false, all(operands)?)),
        Expr::Or(operands, _) => Some(Step::Until(true, all(operands)?)),
        _ => None,
    }
}

/// `x.f(y)` is `f(x, y)`.
fn of_call(receiver: Option<&Expr>, call: &FnCallExpr, input: Inputs) -> Option<Step> {
    let arguments = receiver.into_iter().chain(&call.args).map(|argument| of_expression(argument, input));
    let arguments: Box<[Step]> = arguments.collect::<Option<_>>()?;
    Some(Step::Call(Function::named(&call.name, arguments.len())?, arguments))
}
