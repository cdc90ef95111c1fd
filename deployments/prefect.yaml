# Deploys oddsmith's flows to your own Prefect server and process work pool; see docs/serving.md.
#
#   export ODDSMITH_PROJECT="$(cd my-project && pwd -P)"   # as workers see it, with no links
#   export ODDSMITH_NAME=car-loans                         # one name for each project
#   export ODDSMITH_POOL=oddsmith
#   prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml
#
# The schedules here are those that `oddsmith serve` has by default. Edit them in this file.

name: oddsmith

# Workers have oddsmith installed, so there is no code to build or to fetch.
build: []
push: []
pull: []

definitions:
  time_zone: &time_zone UTC
  common: &common
    name: "{{ $ODDSMITH_NAME }}"
    # A second run of a job waits on the server, with no process, and holds up no other job.
    concurrency_limit: 1
    parameters:
      project: "{{ $ODDSMITH_PROJECT }}"
    work_pool:
      name: "{{ $ODDSMITH_POOL }}"
      job_variables:
        # A relative path in a run's form starts at the project folder.
        working_dir: "{{ $ODDSMITH_PROJECT }}"
        env:
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
          PREFECT_RESULTS_PERSIST_BY_DEFAULT: "false"
          PREFECT_TASKS_DEFAULT_PERSIST_RESULT: "false"
          PREFECT_RESULTS_LOCAL_STORAGE_PATH: "{{ $ODDSMITH_PROJECT }}/store/prefect/storage"
  this_project: &this_project
    prefect.resource.id: "oddsmith.project.{{ $ODDSMITH_PROJECT }}"

deployments:
  - <<: *common
    entrypoint: oddsmith.flows.training.train
    schedules:
      - { cron: "0 7 1 * *", timezone: *time_zone }
    triggers:
      - { type: event, expect: [oddsmith.alarm.raised], match: *this_project }

  - <<: *common
    entrypoint: oddsmith.flows.rescoring.rescore
    schedules:
      - { cron: "0 * * * *", timezone: *time_zone }
    triggers:
      - { type: event, expect: [oddsmith.version.promoted], match: *this_project }

  - <<: *common
    entrypoint: oddsmith.flows.monitoring.monitor
    schedules:
      - { cron: "30 6 * * *", timezone: *time_zone }

  - <<: *common
    entrypoint: oddsmith.flows.comparison.compare

  - <<: *common
    entrypoint: oddsmith.flows.promotion.promote

  - <<: *common
    entrypoint: oddsmith.flows.promotion.rollback

  - <<: *common
    entrypoint: oddsmith.flows.received.accept

  - <<: *common
    entrypoint: oddsmith.flows.received.withdraw
