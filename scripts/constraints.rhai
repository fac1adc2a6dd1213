// Checks for the constraints in policies/constraints.yaml. What they throw is what the author of a rule reads.

fn reduces_no_faster_than_it_adds(rule) {
    if rule.add != () && rule.reduce != () && rule.reduce.frequency < rule.add.frequency {
        throw `reduce no faster than you add: give reduce a frequency of at least ${rule.add.frequency}`;
    }
}

fn has_a_description(rule) {
    if rule.description == () {
        throw "give the rule a description";
    }
}
