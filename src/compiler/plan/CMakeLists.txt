framejet_module(plan USES passes)
