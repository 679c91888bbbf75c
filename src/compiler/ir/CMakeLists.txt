framejet_module(ir USES base LINKS Eigen3::Eigen)
