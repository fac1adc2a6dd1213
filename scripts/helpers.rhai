// Every expression can call these.

// Monday to Friday, from 08:00 until 18:00.
fn office_hours(zone) {
    weekday(zone) <= 5 && hour(zone) in 8..18
}

// Where the straight line through the first and last value is, so many samples later.
fn forecast(values, samples_ahead) {
    if values.len() < 2 {
        return values[0];
    }
    let slope = (values[-1] - values[0]) / (values.len() - 1);
    values[-1] + slope * samples_ahead
}
