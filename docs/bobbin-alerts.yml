# Prometheus alert rules for Bobbin. They expect its scrape job to be called "bobbin".
groups:
  - name: bobbin
    rules:
      - alert: BobbinDown
        expr: up{job="bobbin"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Bobbin's daemon on {{ $labels.instance }} does not answer. Run `sudo bobbin doctor` there."
      - alert: BobbinRestarting
        expr: changes(bobbin_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "Bobbin's daemon on {{ $labels.instance }} keeps restarting. See `journalctl -u bobbin`."
      - alert: BobbinLostExitStatus
        expr: increase(bobbin_endings_total{outcome="lost"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} lost its monitor, or the node went down before it was saved."
      - alert: BobbinPausesEndInKills
        expr: >-
          sum by (instance) (increase(bobbin_preemption_outcomes_total{outcome="killed_after_pause"}[1h]))
          > sum by (instance) (increase(bobbin_preemption_outcomes_total{outcome="resumed"}[1h])) + 2
        labels: {severity: warning}
        annotations:
          summary: "Most paused jobs on {{ $labels.instance }} are killed in the end. `bobbin explain ID` says why."
      - alert: BobbinSlowStarts
        expr: histogram_quantile(0.5, rate(bobbin_start_delay_seconds_bucket[15m])) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Half of the containers on {{ $labels.instance }} wait for over ten seconds to start."
      - alert: BobbinCacheOverItsLimit
        expr: bobbin_cache_bytes > 1.5 * bobbin_cache_limit_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.instance }} hold much more of the cache than cache.size. See `bobbin cache ls`."
