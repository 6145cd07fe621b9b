foreach name : ['executor_costs', 'timer_lateness']
  executable(name, name + '.c', 'measure.c', dependencies: millrace, build_by_default: false)
endforeach
