dist_man_MANS += man/drover-workerd.8
