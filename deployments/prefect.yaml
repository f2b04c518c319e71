# Runs a study on a Prefect work pool. README.md in this folder has the commands.
name: goldcheck

definitions:
  study: &study
    study: "{{ $GOLDCHECK_STUDY }}" # an absolute path that the workers can read
  pool: &pool
    name: goldcheck
  one_at_a_time: &one_at_a_time
    limit: 1
    collision_strategy: CANCEL_NEW # Prefect's default would queue every missed run

pull: [] # the workers have goldcheck installed

deployments:
  - name: weekly
    entrypoint: goldcheck.flows.deployed.run
    parameters: *study
    work_pool: *pool
    concurrency_limit: *one_at_a_time
    schedules:
      - cron: "0 6 * * 1"
        timezone: UTC

  - name: on-demand
    entrypoint: goldcheck.flows.deployed.rerun
    parameters: *study
    work_pool: *pool
    concurrency_limit: *one_at_a_time
