//! Recognises an expression that only adds up names, such as `(reads + writes) * 8`.

use rhai::{AST, Expr, FnCallExpr, Stmt};

/// Variables, each with the positive factor that it has in the sum.
pub type Summands = Vec<(String, f64)>;

pub(super) fn summands(ast: &AST) -> Option<Summands> {
    match ast.statements() {
        [Stmt::Expr(expression)] => of_expression(expression),
        [Stmt::FnCall(call, _)] => of_call(call),
        _ => None,
    }
}

fn of_expression(expression: &Expr) -> Option<Summands> {
    match expression {
        Expr::Variable(variable, ..) => Some(vec![(variable.1.to_string(), 1.0)]),
        Expr::FnCall(call, _) => of_call(call),
        _ => None,
    }
}

fn of_call(call: &FnCallExpr) -> Option<Summands> {
    let [left, right] = &call.args[..] else { return None };
    let (sum, factor) = match (call.name.as_str(), positive(left), positive(right)) {
        ("+", ..) => return Some([of_expression(left)?, of_expression(right)?].concat()),
        ("*", Some(factor), _) => (right, factor),
        ("*", _, Some(factor)) => (left, factor),
        ("/", _, Some(divisor)) => (left, 1.0 / divisor),
        _ => return None,
    };
    Some(of_expression(sum)?.into_iter().map(|(variable, own)| (variable, own * factor)).collect())
}

fn positive(expression: &Expr) -> Option<f64> {
    let number = match expression {
        Expr::IntegerConstant(number, _) => *number as f64,
        Expr::FloatConstant(number, _) => **number,
        _ => return None,
    };
    (number > 0.0).then_some(number)
}
