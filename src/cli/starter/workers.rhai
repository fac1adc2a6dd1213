// Every expression can call the functions in this file.

// How many workers it takes for so many jobs.
fn workers_for(jobs, jobs_per_worker) {
    ceil(jobs / jobs_per_worker)
}
